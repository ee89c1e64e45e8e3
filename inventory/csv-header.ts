import { type Options, parse } from 'csv-parse/sync';
import { quote } from '../core/text/display.ts';
import { didYouMean } from '../core/validate/suggestions.ts';
import type { InventoryFile } from './inventory-file.ts';

// Finds the header row of a table, and what each of its columns means.

export const REQUIRED = ['certname', 'role', 'environment'];
export const FIELDS = [...REQUIRED, 'take_from'];
const OTHER_NAMES: Record<string, string[]> = { certname: ['fqdn', 'hostname'], environment: ['env'] };
export const LINE_BREAK = /\r\n?|\n/;
const SEPARATORS = [',', ';', '\t', '|'];
export const PARAMS = 'params.';
const HEADER_WITHIN_LINES = 100;
export const LENIENT: Options = { trim: true, relax_column_count: true, relax_quotes: true, record_delimiter: '\n' };

function cellsOf(line: string, delimiter: string): string[] {
  try {
    return parse(line, { ...LENIENT, delimiter })[0] ?? [];
  } catch {
    return [];
  }
}

/** The field that each heading stands for. Another name for a field counts only if no column has a better one. */
function fieldsOf(headings: string[]): (string | undefined)[] {
  const names = headings.map((heading) => heading.trim().toLowerCase());
  const chosen = new Map(
    FIELDS.map((field) => [[field, ...(OTHER_NAMES[field] ?? [])].find((name) => names.includes(name)), field]),
  );
  return names.map((name) => chosen.get(name));
}

/** The header is the first line that some separator splits into a certname and more. Titles may stand above it. */
export function findHeader(lines: string[]): { index: number; delimiter: string } | undefined {
  const isHeader = (cells: string[]): boolean => {
    const fields = fieldsOf(cells).filter(Boolean);
    const saysCertname = cells.some((cell) => cell.trim().toLowerCase() === 'certname');
    return fields.includes('certname') && (saysCertname ? cells : fields).length > 1;
  };
  for (const [index, line] of lines.slice(0, HEADER_WITHIN_LINES).entries()) {
    const delimiter = SEPARATORS.find((candidate) => isHeader(cellsOf(line, candidate)));
    if (delimiter) return { index, delimiter };
  }
  return undefined;
}

/** Whether text of an unknown kind has a header that is split by tabs, or that has every required column. */
export function isTable(text: string): boolean {
  const lines = text.split(LINE_BREAK, HEADER_WITHIN_LINES);
  const header = findHeader(lines);
  const fields = header ? fieldsOf(cellsOf(lines[header.index] ?? '', header.delimiter)) : [];
  return header?.delimiter === '\t' || REQUIRED.every((field) => fields.includes(field));
}

function parameterColumn(heading: string, line: number, input: InventoryFile): string {
  const name = heading.trim();
  if (name === '' || name.startsWith('#')) return '';
  if (!name.toLowerCase().startsWith(PARAMS)) {
    const hint =
      didYouMean(name, FIELDS) || `; name it ${PARAMS}${name} to make it a parameter, or #${name} to ignore it`;
    input.errors.push({ path: [], line, message: `unknown column ${quote(name)}${hint}` });
    return '';
  }
  const key = name.slice(PARAMS.length);
  // A Puppet variable cannot start with a capital, so a spreadsheet must have capitalised it.
  if (name.startsWith(PARAMS) || !/^[A-Z]/.test(key)) return PARAMS + key;
  input.warnings.push({
    kind: 'spelling',
    path: [],
    line,
    message: `the column ${quote(name)} is read as ${PARAMS}${key.toLowerCase()}`,
  });
  return PARAMS + key.toLowerCase();
}

/** For each heading a field name, `params.<key>`, or '' for a column to pass over. */
export function columnsOf(headings: string[], line: number, input: InventoryFile): string[] {
  return fieldsOf(headings).map((field, position) => field ?? parameterColumn(headings[position] ?? '', line, input));
}

export function headerProblems(columns: string[]): string[] {
  const repeated = new Set(columns.filter((column, index) => column !== '' && columns.indexOf(column) !== index));
  return [
    ...REQUIRED.filter((field) => !columns.includes(field)).map((field) => `the column ${field} is missing`),
    ...[...repeated].map((column) => `the column ${quote(column)} is there twice`),
  ];
}
