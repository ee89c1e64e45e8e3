import { CsvError, parse } from 'csv-parse/sync';
import { quote } from '../core/text/display.ts';
import type { JsonObject } from '../core/values/json.ts';
import { columnsOf, FIELDS, findHeader, headerProblems, LENIENT, LINE_BREAK, PARAMS, REQUIRED } from './csv-header.ts';
import type { FileProblem, FileWarning, InventoryFile } from './inventory-file.ts';

/** An empty cell is more likely an oversight, so a node without a role says so. */
export const NO_ROLE_CELL = '(none)';
/** How spreadsheets in several languages write false. */
const FALSE_CELL = /^(?:false|falsch|faux|falso|onwaar)$/i;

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

  const columns = columnsOf(header.cells, header.line, input);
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
        `cell ${stray.position + 1} is under no heading; put a value that holds ${quote(delimiter)} in quotes`,
      );
    else if (!certname) fail(line, 'the row has no certname');
    else if (nodes.has(certname))
      fail(line, `is listed twice, first on line ${lineByName.get(certname)}`, ['nodes', certname]);
    else if (!fields.role)
      fail(line, `is required; for a node without one, write ${NO_ROLE_CELL}`, ['nodes', certname, 'role']);
    else {
      const node = { ...fields, role: fields.role.toLowerCase() === NO_ROLE_CELL ? null : fields.role };
      nodes.set(certname, params.length > 0 ? { ...node, params: Object.fromEntries(params) } : node);
      lineByName.set(certname, line);
      input.warnings.push(...falseCellWarnings(certname, params));
    }
  }
  return { ...input, document: { nodes: Object.fromEntries(nodes) } };
}
