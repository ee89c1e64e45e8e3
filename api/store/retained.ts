import { type RawBuilder, sql } from 'kysely';
import type { RecordKind } from '../../core/model/records.ts';
import { keyOf } from '../../core/model/resources.ts';
import type { LostRecord } from '../../core/schemas/retained.ts';
import { holds } from './conditions.ts';
import { COMMITTED_AT, type FeedToken } from './feed.ts';
import type { FeedNode, FeedRole } from './feed-rows.ts';
import { recordChange } from './history.ts';
import type { Rows } from './rows.ts';
import type { Db } from './tables.ts';
import { inPages } from './transactions.ts';

// The table of what is retained after a loss, and the entries that a loss has in the history.

const LOSS = { kind: 'loss', name: 'database' };
const BATCH_ROWS = 1000;
const IS_LOST_RECORD = sql`is_lost and kind in ('node', 'role', 'group')`;
const IS_STORED = sql`case kind when 'node' then name in (select certname from nodes)
  when 'role' then name in (select name from roles) else name in (select name from encapi_internal.groups) end`;

interface Row<Kind, Record> {
  kind: Kind;
  name: string;
  stack: string | null;
  record: Record;
  is_lost: boolean;
  /** In milliseconds since 1970. */
  confirmed_at: number;
}

/** A node `is_stored` while the database has one of its name. */
export type RetainedRow =
  | (Row<'node', FeedNode | null> & { is_stored?: boolean })
  | Row<'role', FeedRole | null>
  | Row<'group', Rows['group'] | null>
  | Row<'token', FeedToken>;

/** What tells the databases of one estate, with all their backups, from those of another. */
export interface Installation {
  id: string;
  /** When its first changeset was committed, in microseconds since 1970. */
  since: number;
}

/** What the history says of a generation that was written back. The times are in microseconds since 1970. */
export interface LossEntry {
  /** When its last changeset was committed. */
  generation: number;
  /** A node or group that the database created after this may depend on what is lost. */
  late_from: number;
  /** Set if it has parts of two generations. Only the answers of its nodes are then known to be true. */
  is_merged: boolean;
  installation: Installation | null;
}

/** The latest entry, and when the generation was last discarded. */
export async function readLoss(db: Db): Promise<{ entry?: LossEntry; discardedAt: number }> {
  const { rows } = await sql<{ action: string; after: LossEntry; at: number }>`
    select distinct on (action) action, after, ${COMMITTED_AT} as at
    from encapi_internal.changes as c join encapi_internal.changesets as s on s.id = c.changeset
    where kind = ${LOSS.kind} and name = ${LOSS.name} order by action, c.id desc`.execute(db);
  return {
    entry: rows.find(({ action }) => action === 'create')?.after,
    discardedAt: rows.find(({ action }) => action === 'delete')?.at ?? 0,
  };
}

/** A database that has replaced a lost one belongs to the installation of that one. Null while it has no history. */
export async function readInstallation(db: Db): Promise<Installation | null> {
  const { rows } = await sql<Installation>`
    select nonce as id, ${COMMITTED_AT} as since from encapi_internal.changesets
    where revision is not null order by revision limit 1`.execute(db);
  return (await readLoss(db)).entry?.installation ?? rows[0] ?? null;
}

/** The records of nodes never change, so `withNodes` may be false for a reader that has them. They are then null. */
export function retainedPages(tx: Db, withNodes: boolean): AsyncGenerator<RetainedRow[]> {
  const query = sql<RetainedRow>`
    select kind, name, stack, is_lost, confirmed_at, case when ${withNodes} or kind <> 'node' then record end as record,
      kind = 'node' and ${IS_STORED} as is_stored
    from encapi_internal.retained`;
  return inPages(tx, query, BATCH_ROWS);
}

/** The names of the nodes and of the groups that were created after a time in microseconds since 1970. */
export async function createdAfter(db: Db, microseconds: number): Promise<Record<'node' | 'group', string[]>> {
  const isLater = sql`created_at > to_timestamp(${microseconds}::numeric / 1000000)`;
  const { rows } = await sql<Record<'node' | 'group', string[]>>`
    select array(select certname from nodes where ${isLater}) as node,
      array(select name from encapi_internal.groups where ${isLater}) as "group"`.execute(db);
  return rows[0] ?? { node: [], group: [] };
}

/** The records that are no longer as the database had them at the loss. Created nodes are not among them. */
export interface Rewritten {
  node: string[];
  role: string[];
  /** Every version of those groups. */
  group: Rows['group'][];
}

/** The time is in microseconds since 1970. */
export async function rewrittenAfter(db: Db, microseconds: number): Promise<Rewritten> {
  const { rows } = await sql<Rewritten>`
    with later as (
      select kind, name, before, after
      from encapi_internal.changes as c join encapi_internal.changesets as s on s.id = c.changeset
      where ${COMMITTED_AT} > ${microseconds} and (kind in ('role', 'group') or (kind = 'node' and before is not null))
        and encapi_internal.declares(kind, before, after, via))
    select array(select distinct name from later where kind = 'node') as node,
      array(select distinct name from later where kind = 'role') as role,
      array(select distinct version from later, unnest(array[before, after]) as version
        where kind = 'group' and version is not null) as "group"`.execute(db);
  return rows[0] as Rewritten;
}

/** Those of the rows that the database has written or deleted after a time in microseconds since 1970, with the last action. */
export async function writtenAfter(db: Db, microseconds: number, lost: RetainedRow[]): Promise<Map<string, string>> {
  const column = (name: 'kind' | 'name' | 'stack'): RawBuilder<unknown> => sql`${lost.map((row) => row[name])}::text[]`;
  const { rows } = await sql<{ key: string; action: string }>`
    select distinct on (kind, name) kind || ' ' || name as key, action
    from unnest(${column('kind')}, ${column('name')}, ${column('stack')}) as lost (kind, name, stack)
    join encapi_internal.changes as c using (kind, name) join encapi_internal.changesets as s on s.id = c.changeset
    where ${COMMITTED_AT} > ${microseconds} and encapi_internal.replaces_lost(lost.stack, kind, before, after, via)
    order by kind, name, c.id desc`.execute(db);
  return new Map(rows.map(({ key, action }) => [key, action]));
}

/** The rows take the place of any that are retained. */
export async function storeRetained(tx: Db, rows: RetainedRow[], entry: LossEntry, onBatch: () => void): Promise<void> {
  await sql`delete from encapi_internal.retained`.execute(tx);
  for (let start = 0; start < rows.length; start += BATCH_ROWS) {
    const batch = JSON.stringify(rows.slice(start, start + BATCH_ROWS));
    await sql`insert into encapi_internal.retained
      select * from jsonb_populate_recordset(null::encapi_internal.retained, ${batch}::jsonb)`.execute(tx);
    onBatch();
  }
  const count = (kind: string): number => rows.filter((row) => row.is_lost && row.kind === kind).length;
  const counts = { nodes: count('node'), roles: count('role'), groups: count('group'), tokens: count('token') };
  await recordChange(tx, { ...LOSS, action: 'create', after: { ...counts, ...entry } as never });
  const applied = sql`select stack from encapi_internal.last_applies where ${COMMITTED_AT} > ${entry.generation}`;
  await settle(tx, sql`stack in (${applied})`);
}

/**
 * An apply says how all records of its stack are meant to be, also those that it leaves alone or leaves out. But its plan
 * names no host that only the retained generation has, so such a node, or the group that admits it, stays lost.
 */
const ENDS_WITH_APPLY = sql`${IS_LOST_RECORD} and (${IS_STORED} or (kind <> 'node' and record ->> 'admit' is null))`;

async function settle(tx: Db, condition: RawBuilder<unknown>): Promise<void> {
  const { numAffectedRows = 0n } = await sql`
    update encapi_internal.retained set is_lost = false where ${condition} and ${ENDS_WITH_APPLY}`.execute(tx);
  if (numAffectedRows > 0n)
    await recordChange(tx, { ...LOSS, action: 'update', before: {}, after: { settled: Number(numAffectedRows) } });
}

/** Follows the writes of an apply of the stack. */
export function settleStack(tx: Db, stack: string): Promise<void> {
  return settle(tx, sql`stack = ${stack}`);
}

/** The keys of the lost records that an apply of their stack would settle. */
export async function unsettledOf(db: Db, stack: string): Promise<Set<string>> {
  const { rows } = await sql<LostRecord>`
    select kind, name from encapi_internal.retained where stack = ${stack} and ${ENDS_WITH_APPLY}`.execute(db);
  return new Set(rows.map(({ kind, name }) => keyOf(kind, name)));
}

/** Makes the overrides of these nodes due to end, unless they were written after a time in microseconds since 1970. */
export async function expireOverrides(tx: Db, certnames: string[], microseconds: number): Promise<void> {
  await sql`update nodes set override_until = now()
    where certname = any(${certnames}) and override_environment = environment and previous_environment is not null
      and updated_at <= to_timestamp(${microseconds}::numeric / 1000000)`.execute(tx);
}

/** The nodes, roles and groups that are still lost. */
export async function lostRecords(db: Db): Promise<LostRecord[]> {
  const query = sql<LostRecord>`
    select kind, name, stack, case when not ${IS_STORED} then 'missing' when record is null then 'undeleted' else 'earlier' end as state
    from encapi_internal.retained where ${IS_LOST_RECORD} order by stack, kind, name`;
  return (await query.execute(db)).rows;
}

export function hasLostRecords(db: Db): Promise<boolean> {
  return holds(db, sql`exists (select from encapi_internal.retained where ${IS_LOST_RECORD})`);
}

/** The lost records of one kind. `among` narrows them by name. */
export async function lostRows<Kind extends RecordKind | 'token'>(
  db: Db,
  kind: Kind,
  among?: string[],
): Promise<Extract<RetainedRow, { kind: Kind }>[]> {
  const { rows } = await sql<Extract<RetainedRow, { kind: Kind }>>`
    select * from encapi_internal.retained
    where is_lost and kind = ${kind} and ${among ? sql`name = any(${among})` : sql`true`}`.execute(db);
  return rows;
}

/** For each stack that has lost nodes with one of these roles, one of those nodes. */
export async function lostUsersOf(db: Db, roles: string[]): Promise<Omit<LostRecord, 'state'>[]> {
  const { rows } = await sql<LostRecord>`
    select distinct on (stack) kind, name, stack from encapi_internal.retained
    where is_lost and kind = 'node' and record ->> 'role' = any(${roles})`.execute(db);
  return rows;
}

/** Ends the retention, so that every host gets what the database has. Returns what was still lost. */
export async function discardRetained(tx: Db): Promise<LostRecord[]> {
  const lost = await lostRecords(tx);
  if (lost.length === 0) return lost;
  await sql`delete from encapi_internal.retained where kind <> 'token'`.execute(tx);
  await recordChange(tx, { ...LOSS, action: 'delete', before: { records: lost.length } });
  return lost;
}
