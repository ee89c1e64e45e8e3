import { type Options, parse } from 'csv-parse/sync';
import { messageOf } from '../core/errors/message.ts';
import { quote, shorten } from '../core/text/display.ts';
import { didYouMean } from '../core/validate/suggestions.ts';
import { RESERVED_PARAMETERS } from '../core/validate/values.ts';
import { nameInCell } from './csv-cells.ts';

// Finds the header row of a table, and what each of its columns means.

export const REQUIRED = ['certname', 'role', 'environment'];
export const NAME_FIELDS = [...REQUIRED, 'take_from'];
export const VALUE_FIELDS = [
  'classes',
  'verbatim',
  'send_class_params',
  'enc_variables',
  'strict_addresses',
  'not_secret',
  'exact',
];
const FIELDS = [...NAME_FIELDS, ...VALUE_FIELDS];
const OTHER_NAMES: Record<string, string[]> = { certname: ['fqdn', 'hostname', 'name'], environment: ['env'] };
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

function listed(headings: string[]): string {
  return shorten(
    headings
      .map((heading) => heading.trim())
      .filter(Boolean)
      .join(', '),
    300,
  );
}

/** For a file in which `findHeader` finds nothing: what its first row of several cells has, and what it lacks. */
export function missingHeader(lines: string[]): string {
  const needed = `a table needs the columns ${REQUIRED.join(', ')}`;
  for (const [index, line] of lines.slice(0, HEADER_WITHIN_LINES).entries()) {
    const headings = SEPARATORS.map((separator) => cellsOf(line, separator)).find(
      (cells) => cells.filter(Boolean).length > 1,
    );
    if (!headings) continue;
    const missing = REQUIRED.filter((field) => !fieldsOf(headings).includes(field));
    return `no header row; line ${index + 1} has ${listed(headings)}, and lacks ${missing.join(', ')}; ${needed}`;
  }
  return `no header row; ${needed}, split by commas, semicolons or tabs`;
}

function unknownColumnHint(name: string): string {
  if (/^classes\.|::/i.test(name))
    return '; classes and their parameters go into the column classes, as in yaml:{ntp: {server: t1}}';
  const key = name.toLowerCase().replace(/\W+/g, '_');
  const usable = RESERVED_PARAMETERS.has(key) ? `node_${key}` : key;
  return didYouMean(name, FIELDS) || `; name it ${PARAMS}${usable} to make it a parameter, or #${name} to ignore it`;
}

/** Throws if the heading is not that of a parameter, or is ambiguous. */
function parameterColumn(heading: string): string {
  const name = nameInCell(heading);
  if (name === '' || name.startsWith('#')) return '';
  if (!name.toLowerCase().startsWith(PARAMS)) {
    throw new Error(`unknown column ${quote(name)}${unknownColumnHint(name)}`);
  }
  const key = name.slice(PARAMS.length);
  // A Puppet variable cannot start with a capital, so a spreadsheet must have capitalised it.
  if (name.startsWith(PARAMS) || !/^[A-Z]/.test(key)) return PARAMS + key;
  if (!/[a-z][A-Z]/.test(key)) return PARAMS + key.toLowerCase();
  throw new Error(
    `the letter case of the column ${quote(name)} is ambiguous; write ${PARAMS} and then the name as Puppet has it`,
  );
}

/** For each heading a field name, `params.<key>`, or '' for a column to pass over. Nothing if no row can be read with them. */
export function columnsOf(headings: string[], fail: (message: string) => void): string[] | undefined {
  const fields = fieldsOf(headings);
  const missing = REQUIRED.filter((field) => !fields.includes(field));
  const found = headings.map((heading, position) => {
    const field = fields[position];
    return field && field !== heading.trim().toLowerCase() ? `${heading.trim()} (as ${field})` : heading;
  });
  for (const field of missing) fail(`the column ${field} is missing; the header has ${listed(found)}`);
  const columns = fields.map((field, position) => {
    try {
      return field ?? parameterColumn(headings[position] ?? '');
    } catch (error) {
      fail(messageOf(error));
      return '';
    }
  });
  const repeated = new Set(columns.filter((column, index) => column !== '' && columns.indexOf(column) !== index));
  for (const column of repeated) fail(`the column ${quote(column)} is there twice`);
  return missing.length + repeated.size === 0 ? columns : undefined;
}
