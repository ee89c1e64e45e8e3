import { setImmediate } from 'node:timers/promises';
import { type RawBuilder, sql } from 'kysely';
import { notFound } from '../../core/errors/encapi-error.ts';
import { onceForAlike } from '../../core/model/alike-nodes.ts';
import { byKind, KIND_NAMES, type Kind, type Node, nameOf, type Records } from '../../core/model/records.ts';
import { deletedNames, type Step, type Steps, writtenBy } from '../../core/plan/steps.ts';
import { sameValue } from '../../core/values/compare.ts';
import type { Params } from '../../core/values/value.ts';
import { type Excerpt, readExcerpt, type Slice } from './excerpts.ts';
import { dropHolds } from './holds.ts';
import { exactFirst, nameFits } from './names.ts';
import { type Rows, TABLES } from './rows.ts';
import type { Db } from './tables.ts';

// Reading and writing records of any kind.

const BATCH_ROWS = 2000;
/** The connection sends only between the turns of the event loop. */
const ROWS_IN_A_TURN = 100;

function namesIn(kind: Kind): Record<'table' | 'key', RawBuilder<unknown>> {
  const { name, columns } = TABLES[kind];
  return { table: sql.table(name), key: sql.ref(columns[0] ?? '') };
}

function refs(columns: string[], prefix = ''): RawBuilder<unknown> {
  return sql.join(columns.map((column) => sql.ref(prefix + column)));
}

function allRows(kind: Kind): RawBuilder<unknown> {
  return sql`select ${refs(TABLES[kind].columns)} from ${namesIn(kind).table}`;
}

/** All records of a kind, or those with these names. */
export async function listRecords<K extends Kind>(db: Db, kind: K, names?: string[]): Promise<Records[K][]> {
  const { key } = namesIn(kind);
  const named = names ? sql`where ${key} = any(${names})` : sql``;
  const { rows } = await sql<Rows[K]>`${allRows(kind)} ${named} order by ${key}`.execute(db);
  return rows.map(TABLES[kind].fromRow);
}

/** The names of the records that a search for `typed` finds, or of all. */
export async function recordNames(
  db: Db,
  kind: Kind,
  typed: string | undefined,
  slice: Slice,
): Promise<Excerpt<string>> {
  const { table, key } = namesIn(kind);
  const names = sql<{ name: string }>`select * from (select ${key} as name from ${table}) as names
    where ${nameFits('name', typed)}`;
  const { rows, total } = await readExcerpt(db, names, exactFirst('name', typed), slice);
  return { rows: rows.map(nameOf), total };
}

/** With `lock`, a concurrent edit in psql cannot be lost between this read and the write. */
export async function findRecord<K extends Kind>(
  db: Db,
  kind: K,
  name: string,
  lock?: 'lock',
): Promise<Records[K] | undefined> {
  const { rows } = await sql<Rows[K]>`
    ${allRows(kind)} where ${namesIn(kind).key} = ${name} ${lock ? sql`for no key update` : sql``}`.execute(db);
  return rows.map(TABLES[kind].fromRow)[0];
}

/** The same, for a record that a request names. */
export async function getRecord<K extends Kind>(db: Db, kind: K, name: string, lock?: 'lock'): Promise<Records[K]> {
  return (await findRecord(db, kind, name, lock)) ?? Promise.reject(notFound());
}

/** Rows as JSON. Each has only the columns in which it differs from the first, which spares Postgres most of the parsing. */
interface Batch {
  first: string;
  differences: string;
}

async function encodeBatch<Item>(kind: Kind, items: Item[], toRow: (item: Item) => object): Promise<Batch | undefined> {
  let first: Params | undefined;
  const differences: Params[] = [];
  for (const item of items) {
    const row = toRow(item) as Params;
    const difference: Params = {};
    first ??= row;
    for (const column of TABLES[kind].columns) {
      if (!sameValue(row[column], first[column])) difference[column] = row[column] ?? null;
    }
    if (differences.push(difference) % ROWS_IN_A_TURN === 0) await setImmediate();
  }
  return first && { first: JSON.stringify(first), differences: JSON.stringify(differences) };
}

async function saveBatch(tx: Db, kind: Kind, { first, differences }: Batch): Promise<void> {
  const { table, key } = namesIn(kind);
  const { columns } = TABLES[kind];
  await sql`insert into ${table} as stored (${refs(columns)})
    select ${refs(columns)}
    from jsonb_populate_recordset(jsonb_populate_record(null::${table}, ${first}::jsonb), ${differences}::jsonb)
    on conflict (${key}) do update
      set (${refs(columns)}, updated_at) = (${refs(columns, 'excluded.')}, now())
      where (${refs(columns, 'stored.')}) is distinct from (${refs(columns, 'excluded.')})`.execute(tx);
}

/** Each batch is encoded while Postgres writes the one before. */
async function saveRows<K extends Kind, Item>(
  tx: Db,
  kind: K,
  items: Item[],
  toRow: (item: Item) => Rows[K],
): Promise<void> {
  const encodeFrom = (start: number): Promise<Batch | undefined> =>
    encodeBatch(kind, items.slice(start, start + BATCH_ROWS), toRow);
  let batch = await encodeFrom(0);
  for (let next = BATCH_ROWS; batch; next += BATCH_ROWS) {
    [, batch] = await Promise.all([saveBatch(tx, kind, batch), encodeFrom(next)]);
  }
}

export function saveRecords<K extends Kind>(tx: Db, kind: K, records: Records[K][]): Promise<void> {
  if (kind === 'node') return saveRows(tx, 'node', records as Node[], onceForAlike(TABLES.node.toRow));
  return saveRows(tx, kind, records, TABLES[kind].toRow);
}

/** Returns how many there were. */
export async function deleteRecords(tx: Db, kind: Kind, names: string[]): Promise<number> {
  if (names.length === 0) return 0;
  const { table, key } = namesIn(kind);
  await dropHolds(tx, kind, names);
  return Number((await sql`delete from ${table} where ${key} = any(${names})`.execute(tx)).numAffectedRows);
}

/** In the order that the foreign keys need. */
async function write(tx: Db, steps: Steps | RowSteps, save: <K extends Kind>(kind: K) => Promise<void>): Promise<void> {
  for (const kind of KIND_NAMES) await save(kind);
  for (const kind of KIND_NAMES.toReversed()) await deleteRecords(tx, kind, deletedNames(steps[kind]));
}

export function writeSteps(tx: Db, steps: Steps): Promise<void> {
  return write(tx, steps, (kind) => saveRecords(tx, kind, writtenBy(steps[kind])));
}

/** Steps between rows as the history has them. */
export type RowSteps = { [K in Kind]: Step<Rows[K]>[] };

export function stepsOfRows(rowSteps: RowSteps): Steps {
  const stepsOf = <K extends Kind>(kind: K): Step<Records[K]>[] => {
    const { fromRow } = TABLES[kind];
    return rowSteps[kind].map(({ before, after }) => ({
      before: before && fromRow(before),
      after: after && fromRow(after),
    }));
  };
  return byKind(stepsOf) as Steps;
}

/** Writes each row exactly as the history has it, so that an earlier changeset can be reverted in turn. */
export function writeRowSteps(tx: Db, rowSteps: RowSteps): Promise<void> {
  return write(tx, rowSteps, (kind) => {
    const { toRow, fromRow } = TABLES[kind];
    // A column that was added since gets its default from `fromRow`.
    return saveRows(tx, kind, writtenBy(rowSteps[kind]), (row) => ({ ...toRow(fromRow(row)), ...row }));
  });
}
