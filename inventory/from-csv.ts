import { CsvError, type Options, parse } from 'csv-parse/sync';
import { quote } from '../core/text/display.ts';
import { didYouMean } from '../core/validate/suggestions.ts';
import type { JsonObject } from '../core/values/json.ts';
import type { FileProblem, InventoryFile } from './inventory-file.ts';

const REQUIRED = ['certname', 'role', 'environment'];
const FIELDS = [...REQUIRED, 'take_from'];
const SEPARATORS = [',', ';', '\t', '|'];
const PARAMS = 'params.';
const HEADER_WITHIN_LINES = 100;
const LENIENT: Options = { trim: true, relax_column_count: true, relax_quotes: true, record_delimiter: '\n' };

function cellsOf(line: string, delimiter: string): string[] {
  try {
    return parse(line, { ...LENIENT, delimiter })[0] ?? [];
  } catch {
    return [];
  }
}

/** The header is the first line that some separator splits into `certname` and more. Titles may stand above it. */
function findHeader(file: string, lines: string[]): { index: number; delimiter: string } {
  for (const [index, line] of lines.slice(0, HEADER_WITHIN_LINES).entries()) {
    const delimiter = SEPARATORS.find((candidate) => {
      const names = cellsOf(line, candidate).map((cell) => cell.trim().toLowerCase());
      return names.length > 1 && names.includes('certname');
    });
    if (delimiter) return { index, delimiter };
  }
  throw new Error(
    `${file}: no header row; it needs the columns ${REQUIRED.join(', ')}, split by commas, semicolons or tabs`,
  );
}

/** A field name, `params.<key>`, or '' for a column to pass over. */
function columnOf(heading: string, line: number, input: InventoryFile): string {
  const name = heading.trim();
  if (name === '' || name.startsWith('#')) return '';
  if (FIELDS.includes(name.toLowerCase())) return name.toLowerCase();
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
    path: [],
    line,
    message: `the column ${quote(name)} is read as ${PARAMS}${key.toLowerCase()}`,
  });
  return PARAMS + key.toLowerCase();
}

function headerProblems(columns: string[]): string[] {
  const repeated = new Set(columns.filter((column, index) => column !== '' && columns.indexOf(column) !== index));
  return [
    ...REQUIRED.filter((field) => !columns.includes(field)).map((field) => `the column ${field} is missing`),
    ...[...repeated].map((column) => `the column ${quote(column)} is there twice`),
  ];
}

function rowsOf(file: string, text: string, delimiter: string, firstLine: number): { cells: string[]; line: number }[] {
  let line = firstLine;
  try {
    return parse(text, { ...LENIENT, delimiter }).map((cells) => {
      const row = { cells, line };
      line += cells.join('').split('\n').length;
      return row;
    });
  } catch (error) {
    if (!(error instanceof CsvError)) throw error;
    const cause =
      error.code === 'CSV_QUOTE_NOT_CLOSED' ? 'a quote is opened and never closed' : 'text follows a closing quote';
    throw new Error(`${file}:${firstLine - 1 + Number(error.lines)}: ${cause}`);
  }
}

/** Cells are strings, and an empty cell is unset. */
export function fromCsv(file: string, text: string): InventoryFile {
  const lines = text.split(/\r\n?|\n/);
  const { index, delimiter } = findHeader(file, lines);
  const [header = { cells: [], line: 1 }, ...rows] = rowsOf(file, lines.slice(index).join('\n'), delimiter, index + 1);
  const nodes = new Map<string, JsonObject>();
  const lineByName = new Map<string, number>();
  const input: InventoryFile = {
    file,
    document: { nodes: {} },
    lineOf: ([, name]) => lineByName.get(String(name)),
    errors: [],
    warnings: [],
  };
  const fail = (line: number, message: string, path: FileProblem['path'] = []): void =>
    void input.errors.push({ path, line, message });

  const columns = header.cells.map((heading) => columnOf(heading, header.line, input));
  const problems = headerProblems(columns);
  for (const problem of problems) fail(header.line, problem);
  if (problems.length > 0) return input;

  for (const { cells, line } of rows) {
    const filled = cells.flatMap((cell, position) =>
      cell.trim() === '' ? [] : [{ cell, position, column: columns[position] }],
    );
    const named = filled.filter(({ column }) => column !== '');
    const { certname, ...fields } = Object.fromEntries(
      named.filter(({ column = '' }) => FIELDS.includes(column)).map(({ column, cell }) => [column, cell.trim()]),
    );
    const isComment = cells[0]?.startsWith('#') && (columns[0] === 'certname' || filled.length === 1);
    if (filled.length === 0 || isComment || certname?.toLowerCase() === 'certname') continue;
    const stray = filled.find(({ position }) => !header.cells[position]?.trim());
    const params = named.flatMap(({ column, cell }) =>
      column?.startsWith(PARAMS) ? [[column.slice(PARAMS.length), cell]] : [],
    );
    if (stray)
      fail(
        line,
        `the cell ${quote(stray.cell)} is under no heading; put a value that holds ${quote(delimiter)} in quotes`,
      );
    else if (!certname) fail(line, 'the row has no certname');
    else if (nodes.has(certname))
      fail(line, `is listed twice, first on line ${lineByName.get(certname)}`, ['nodes', certname]);
    else {
      nodes.set(certname, params.length > 0 ? { ...fields, params: Object.fromEntries(params) } : fields);
      lineByName.set(certname, line);
    }
  }
  return { ...input, document: { nodes: Object.fromEntries(nodes) } };
}
