import { type SelectQueryBuilder, sql } from 'kysely';
import type { Environment, Node, Role } from '../../core/model/records.ts';
import type { Step } from '../../core/plan/reconcile.ts';
import type { NodeFilter } from '../../core/schemas/records.ts';
import type { Db, Tables } from './tables.ts';
import { inPages } from './transactions.ts';

export interface Records {
  statuses: Environment;
  roles: Role;
  nodes: Node;
}
export type Table = keyof Records;

/** The key comes first. */
export const COLUMNS = {
  statuses: ['name', 'description', 'stack'],
  roles: ['name', 'description', 'default_params', 'stack'],
  nodes: [
    'certname',
    'role',
    'environment',
    'params',
    'classes',
    'stack',
    'previous_environment',
    'override_environment',
    'override_until',
    'override_reason',
  ],
} as const;

/** `declaredEnvironment` of core/placement.ts, for a row of `nodes`. */
export const DECLARED_ENVIRONMENT = sql<string>`
  case when override_environment = environment then coalesce(previous_environment, environment) else environment end`;

const BATCH_ROWS = 5000;
const PAGE_ROWS = 200;

function columnList(table: Table, prefix = ''): ReturnType<typeof sql.join> {
  return sql.join(COLUMNS[table].map((column) => sql.ref(prefix + column)));
}

function keyColumn(table: Table): ReturnType<typeof sql.ref> {
  return sql.ref(COLUMNS[table][0]);
}

export function keyOf(record: Records[Table]): string {
  return 'certname' in record ? record.certname : record.name;
}

export function byKey<Record extends Records[Table]>(records: Record[]): Map<string, Record> {
  return new Map(records.map((record) => [keyOf(record), record]));
}

export async function listRecords<T extends Table>(db: Db, table: T): Promise<Records[T][]> {
  const query = sql<Records[T]>`select ${columnList(table)} from ${sql.table(table)} order by ${keyColumn(table)}`;
  return (await query.execute(db)).rows;
}

/** With `lock`, a concurrent edit in psql cannot be lost between this read and the write. */
export async function findRecord<T extends Table>(
  db: Db,
  table: T,
  key: string,
  lock?: 'lock',
): Promise<Records[T] | undefined> {
  const query = sql<Records[T]>`select ${columnList(table)} from ${sql.table(table)}
    where ${keyColumn(table)} = ${key} ${lock ? sql`for no key update` : sql``}`;
  return (await query.execute(db)).rows[0];
}

export async function saveRecords<T extends Table>(tx: Db, table: T, records: Records[T][]): Promise<void> {
  for (let start = 0; start < records.length; start += BATCH_ROWS) {
    const batch = JSON.stringify(records.slice(start, start + BATCH_ROWS));
    await sql`insert into ${sql.table(table)} (${columnList(table)})
      select ${columnList(table)} from jsonb_populate_recordset(null::${sql.table(table)}, ${batch}::jsonb)
      on conflict (${keyColumn(table)}) do update
        set (${columnList(table)}, updated_at) = (${columnList(table, 'excluded.')}, now())
        where (${columnList(table, `${table}.`)}) is distinct from (${columnList(table, 'excluded.')})`.execute(tx);
  }
}

/** Returns how many there were. */
export async function deleteRecords(tx: Db, table: Table, keys: string[]): Promise<number> {
  if (keys.length === 0) return 0;
  const result = await sql`delete from ${sql.table(table)} where ${keyColumn(table)} = any(${keys})`.execute(tx);
  return Number(result.numAffectedRows);
}

export type Steps = { [T in Table]: Step<Records[T]>[] };

/** In the order that the foreign keys need. */
export async function writeSteps(tx: Db, steps: Steps): Promise<void> {
  const tables = ['statuses', 'roles', 'nodes'] as const;
  const stepsOf = (table: Table): Step<Records[Table]>[] => steps[table];
  for (const table of tables)
    await saveRecords(
      tx,
      table,
      stepsOf(table).flatMap(({ after }) => after ?? []),
    );
  for (const table of tables.toReversed()) {
    await deleteRecords(
      tx,
      table,
      stepsOf(table).flatMap(({ before, after }) => (before && !after ? keyOf(before) : [])),
    );
  }
}

function likeText(text: string): string {
  return text.replace(/[\\%_]/g, '\\$&');
}

export function nodesMatching(db: Db, filter: NodeFilter): SelectQueryBuilder<Tables, 'nodes', object> {
  const { role, role_prefix, environment, stack, name } = filter;
  let query = db.selectFrom('nodes');
  if (role !== undefined) query = query.where('role', '=', role);
  if (role_prefix !== undefined) query = query.where('role', 'like', `${likeText(role_prefix)}%`);
  if (environment !== undefined) query = query.where('environment', '=', environment);
  if (stack !== undefined) query = query.where('stack', '=', stack);
  if (name !== undefined) {
    const pattern = name.includes('*') ? name : `*${name}*`;
    query = query.where('certname', 'ilike', likeText(pattern).replaceAll('*', '%'));
  }
  return query;
}

function nodeList(db: Db, filter: NodeFilter): SelectQueryBuilder<Tables, 'nodes', Node> {
  let query = nodesMatching(db, filter).select(COLUMNS.nodes).orderBy('certname');
  if (filter.after !== undefined) query = query.where('certname', '>', filter.after);
  if (filter.limit !== undefined) query = query.limit(filter.limit);
  return query;
}

export function listNodes(db: Db, filter: NodeFilter): Promise<Node[]> {
  return nodeList(db, filter).execute();
}

/** The same nodes, without holding them all. It needs a transaction. */
export async function* eachNode(tx: Db, filter: NodeFilter): AsyncGenerator<Node> {
  for await (const page of inPages(tx, sql<Node>`${nodeList(tx, filter)}`, PAGE_ROWS)) yield* page;
}

/** Each combination of stack, role and declared environment that the matching nodes have. */
export function nodeUsage(db: Db, filter: NodeFilter): Promise<Pick<Node, 'stack' | 'role' | 'environment'>[]> {
  return nodesMatching(db, filter)
    .select(['stack', 'role', DECLARED_ENVIRONMENT.as('environment')])
    .distinct()
    .execute();
}

/** A node outside the stack, other than `except`, that has one of these roles or environments. */
export function findUserOutside(
  db: Db,
  stack: string,
  except: string[],
  roles: string[],
  environments: string[],
): Promise<Node | undefined> {
  return db
    .selectFrom('nodes')
    .select(COLUMNS.nodes)
    .where('stack', 'is distinct from', stack)
    .where(sql<boolean>`certname <> all(${except})`)
    .where(sql<boolean>`(role = any(${roles}) or array[environment, previous_environment] && ${environments})`)
    .limit(1)
    .executeTakeFirst();
}

/** Nodes without a stack are counted under null. */
export async function countNodesByStack(db: Db): Promise<Map<string | null, number>> {
  const rows = await db
    .selectFrom('nodes')
    .select(['stack', sql<number>`count(*)`.as('count')])
    .groupBy('stack')
    .execute();
  return new Map(rows.map(({ stack, count }) => [stack, count]));
}

export function nodesWith(
  db: Db,
  column: 'certname' | 'role' | 'environment' | 'previous_environment',
  values: string[],
): Promise<Node[]> {
  if (values.length === 0) return Promise.resolve([]);
  return db
    .selectFrom('nodes')
    .select(COLUMNS.nodes)
    .where(sql<boolean>`${sql.ref(column)} = any(${values})`)
    .execute();
}

/** By the database's clock, so that all replicas agree. */
function pastTheirOverride(db: Db): SelectQueryBuilder<Tables, 'nodes', Node> {
  return db.selectFrom('nodes').select(COLUMNS.nodes).where('override_until', '<=', sql<string>`now()`);
}

export function nodesPastTheirOverride(db: Db): Promise<Node[]> {
  return pastTheirOverride(db).execute();
}

/** Those of the nodes that are still past their override, and whose rows no other transaction holds. */
export function lockExpiredOverrides(tx: Db, certnames: string[]): Promise<Node[]> {
  return pastTheirOverride(tx)
    .where(sql<boolean>`certname = any(${certnames})`)
    .forNoKeyUpdate()
    .skipLocked()
    .execute();
}

export async function timeFromNow(db: Db, milliseconds: number): Promise<string> {
  const later = sql<string>`date_trunc('milliseconds', clock_timestamp() + make_interval(secs => ${milliseconds / 1000}))`;
  return (await db.selectNoFrom(later.as('later')).executeTakeFirstOrThrow()).later;
}
