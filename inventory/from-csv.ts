import { CsvError, type Options, parse } from 'csv-parse/sync';
import { NO_ROLE } from '../core/model/class-order.ts';
import { quote } from '../core/text/display.ts';
import { didYouMean } from '../core/validate/suggestions.ts';
import type { JsonObject } from '../core/values/json.ts';
import type { FileProblem, FileWarning, InventoryFile } from './inventory-file.ts';

const REQUIRED = ['certname', 'role', 'environment'];
const FIELDS = [...REQUIRED, 'take_from'];
const OTHER_NAMES: Record<string, string[]> = { certname: ['fqdn', 'hostname'], environment: ['env'] };
/** An empty cell is more likely an oversight, so a node without a role says so. */
export const NO_ROLE_CELL = '(none)';
/** How spreadsheets in several languages write false. */
const FALSE_CELL = /^(?:false|falsch|faux|falso|onwaar)$/i;
const LINE_BREAK = /\r\n?|\n/;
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

/** The field that each heading stands for. Another name for a field counts only if no column has a better one. */
function fieldsOf(headings: string[]): (string | undefined)[] {
  const names = headings.map((heading) => heading.trim().toLowerCase());
  const chosen = new Map(
    FIELDS.map((field) => [[field, ...(OTHER_NAMES[field] ?? [])].find((name) => names.includes(name)), field]),
  );
  return names.map((name) => chosen.get(name));
}

/** The header is the first line that some separator splits into a certname and more. Titles may stand above it. */
function findHeader(lines: string[]): { index: number; delimiter: string } | undefined {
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

/** `params.<key>`, or '' for a column to pass over. */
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

function falseCellWarnings(certname: string, params: [string, string][]): FileWarning[] {
  const advice = 'leave the cell empty, or give the node false in YAML';
  return params
    .filter(([, cell]) => FALSE_CELL.test(cell.trim()))
    .map(([key, cell]) => ({
      kind: 'false_as_text',
      path: ['nodes', certname, 'params', key],
      message: `a cell is text, and the text ${quote(cell)} is true in Puppet; ${advice}`,
    }));
}

/** Cells are strings, and an empty cell is unset. */
export function fromCsv(file: string, text: string): InventoryFile {
  const lines = text.split(LINE_BREAK);
  const { index, delimiter } = findHeader(lines) ?? {};
  if (index === undefined || delimiter === undefined) {
    throw new Error(
      `${file}: no header row; it needs the columns ${REQUIRED.join(', ')}, split by commas, semicolons or tabs`,
    );
  }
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

  const columns = fieldsOf(header.cells).map(
    (field, position) => field ?? parameterColumn(header.cells[position] ?? '', header.line, input),
  );
  const certnameHeading = header.cells[columns.indexOf('certname')]?.trim().toLowerCase();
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
    if (filled.length === 0 || isComment || certname?.toLowerCase() === certnameHeading) continue;
    const stray = filled.find(({ position }) => !header.cells[position]?.trim());
    const params = named.flatMap(({ column, cell }): [string, string][] =>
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
    else if (!fields.role)
      fail(line, `is required; for a node without one, write ${NO_ROLE_CELL}`, ['nodes', certname, 'role']);
    else {
      const node = { ...fields, role: fields.role.toLowerCase() === NO_ROLE_CELL ? NO_ROLE : fields.role };
      nodes.set(certname, params.length > 0 ? { ...node, params: Object.fromEntries(params) } : node);
      lineByName.set(certname, line);
      input.warnings.push(...falseCellWarnings(certname, params));
    }
  }
  return { ...input, document: { nodes: Object.fromEntries(nodes) } };
}
