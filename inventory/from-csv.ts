import { CsvError, parse } from 'csv-parse/sync';
import { fromWritten } from '../core/codec/written.ts';
import { messageOf } from '../core/errors/message.ts';
import type { Path } from '../core/errors/problem.ts';
import { quote } from '../core/text/display.ts';
import type { Params, Value } from '../core/values/value.ts';
import { NONE_CELL, nameInCell, valueInCell } from './csv-cells.ts';
import { columnsOf, findHeader, LENIENT, LINE_BREAK, missingHeader, NAME_FIELDS, PARAMS } from './csv-header.ts';
import type { InventoryFile } from './inventory-file.ts';

/** A cell that is not empty, with the field or `params.<key>` that its column stands for. */
interface Cell {
  column: string;
  text: string;
}

type Fail = (message: string, path?: Path) => void;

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

/** A cell that cannot be read counts as its text, so that the rest of the row is still checked. */
function read({ column, text }: Cell, path: Path, fail: Fail): Value {
  try {
    if (!NAME_FIELDS.includes(column)) return valueInCell(text, path);
    return column !== 'certname' && text.trim().toLowerCase() === NONE_CELL ? null : nameInCell(text);
  } catch (error) {
    fail(messageOf(error), path);
    return text;
  }
}

function nodeOf(certname: string, cells: Cell[], fail: Fail): Params {
  const fields: [string, Value][] = [];
  const params: [string, Value][] = [];
  for (const cell of cells.filter(({ column }) => column !== 'certname')) {
    const key = cell.column.startsWith(PARAMS) ? cell.column.slice(PARAMS.length) : undefined;
    if (key === undefined) fields.push([cell.column, read(cell, ['nodes', certname, cell.column], fail)]);
    else params.push([key, read(cell, ['nodes', certname, 'params', key], fail)]);
  }
  if (params.length > 0) fields.push(['params', Object.fromEntries(params)]);
  const written = Object.fromEntries(fields);
  if (typeof written.classes === 'string')
    fail('must be YAML, such as yaml:[ntp, {ssh: {port: 22}}]', ['nodes', certname, 'classes']);
  return fromWritten(written);
}

/** An empty cell is unset. */
export function fromCsv(file: string, text: string): InventoryFile {
  const lines = text.split(LINE_BREAK);
  const { index, delimiter } = findHeader(lines) ?? {};
  if (index === undefined || delimiter === undefined) throw new Error(`${file}: ${missingHeader(lines)}`);
  const [header = { cells: [], line: 1 }, ...rows] = rowsOf(file, lines.slice(index).join('\n'), delimiter, index + 1);
  const nodes = new Map<string, Params>();
  const lineByName = new Map<string, number>();
  const input: InventoryFile = {
    file,
    document: {},
    nodes: [],
    lineOf: ([, name]) => lineByName.get(String(name)),
    errors: [],
    warnings: [],
  };
  const failAt =
    (line: number): Fail =>
    (message, path = []) =>
      void input.errors.push({ path, line, message });

  const columns = columnsOf(header.cells, failAt(header.line));
  if (!columns) return input;
  const certnameHeading = header.cells[columns.indexOf('certname')]?.trim().toLowerCase();

  for (const { cells, line } of rows) {
    const fail = failAt(line);
    const filled = cells.flatMap((text, position) =>
      text.trim() === '' ? [] : [{ text, position, column: columns[position] ?? '' }],
    );
    const named = filled.filter(({ column }) => column !== '');
    const nameCell = named.find(({ column }) => column === 'certname');
    // The fence of a Markdown code block counts as a comment too.
    const isComment = /^(?:#|```)/.test(cells[0] ?? '') && (columns[0] === 'certname' || filled.length === 1);
    if (filled.length === 0 || isComment || nameCell?.text.trim().toLowerCase() === certnameHeading) continue;
    const certname = nameCell && String(read(nameCell, [], fail));
    const stray = filled.find(({ position }) => !header.cells[position]?.trim());
    if (stray)
      fail(`cell ${stray.position + 1} is under no heading; put a value that holds ${quote(delimiter)} in quotes`);
    else if (!certname) fail('the row has no certname');
    else if (nodes.has(certname))
      fail(`is listed twice, first on line ${lineByName.get(certname)}`, ['nodes', certname]);
    else if (!named.some(({ column }) => column === 'role'))
      fail(`is required; for a node without one, write ${NONE_CELL}`, ['nodes', certname, 'role']);
    else {
      nodes.set(certname, nodeOf(certname, named, fail));
      lineByName.set(certname, line);
    }
  }
  return { ...input, nodes: [...nodes] };
}
