import { type RawBuilder, sql } from 'kysely';
import type { Group } from '../../core/model/records.ts';
import { type AuthoredChange, changeFits, OF_RECORD, ofChangeset } from './history.ts';
import { type NodeRow, type Rows, TABLES } from './rows.ts';
import type { Db } from './tables.ts';
import { inPages } from './transactions.ts';

// The changes from which the history of one host is replayed.

const REPLAYED_ROWS = 500;

/** A revision, and the id of a change from about that time. The id only tells a query where to start looking. */
export interface Place {
  revision: number;
  id: number;
}

/** A side without a place is open. */
export interface Span {
  after?: Place;
  until?: Place;
}

export interface OwnChangeset extends Place {
  /** What it left of the node. A row from before schema 8 says less, and an event says nothing. */
  leaves: 'listed' | 'deleted' | 'earlier' | null;
}

/** The changesets that name the host, the latest first. */
export async function ownChangesets(tx: Db, certname: string): Promise<OwnChangeset[]> {
  const { rows } = await sql<OwnChangeset>`
    select distinct on (revision) revision, c.id,
      case when kind <> 'node' then null when after is null then 'deleted'
        when after ? 'send_class_params' then 'listed' else 'earlier' end as leaves
    from encapi_internal.changes as c join encapi_internal.changesets as s on s.id = c.changeset
    where ${changeFits({ certname })} order by revision desc, kind = 'node' desc, c.id desc`.execute(tx);
  return rows;
}

/** A version of each group for every way in which it has ever matched or admitted hosts. */
export async function everMatching(tx: Db): Promise<Group[]> {
  // The condition is spelled as in the index `changes_of_rules`, so that Postgres uses it.
  const { rows } = await sql<{ after: Rows['group'] }>`
    select distinct on (name, after -> 'match', after -> 'admit', after -> 'stack') after from encapi_internal.changes
    where kind = 'group' and after is not null and (before -> 'match', before -> 'admit', before -> 'stack')
      is distinct from (after -> 'match', after -> 'admit', after -> 'stack')`.execute(tx);
  return rows.map(({ after }) => TABLES.group.fromRow(after));
}

const REVISION = ofChangeset('revision');

/** The id of the last change of `record` by then, or 0. One record's changes have their ids in the order of their commits. */
function lastChangeBy({ revision, id }: Place): RawBuilder<unknown> {
  const later = sql`select c.id from ${OF_RECORD} and c.id > ${id} and ${REVISION} > ${revision} order by c.id limit 1`;
  return sql`coalesce((select c.id from ${OF_RECORD} and ${REVISION} <= ${revision}
    and c.id < coalesce((${later}), ${Number.MAX_SAFE_INTEGER}) order by c.id desc limit 1), 0)`;
}

/** The changes of `record` in the span, and its last one before. */
function changesOfRecord({ after, until }: Span): RawBuilder<unknown> {
  return sql`select * from encapi_internal.changes where name = record.name and kind = record.kind
    and id >= ${after ? lastChangeBy(after) : 0} and ${until ? sql`id <= ${lastChangeBy(until)}` : true} offset 0`;
}

/** Each row that the node had during the span. Null stands for a time in which it was not listed. */
export async function rowsDuring(tx: Db, certname: string, span: Span): Promise<(NodeRow | null)[]> {
  const { rows } = await sql<{ row: NodeRow | null }>`
    select distinct row from (select 'node' as kind, ${certname}::text as name) as record, lateral (${changesOfRecord(span)}) as c,
      lateral (select c.after as row union all select null where c.before is null) as sides`.execute(tx);
  return rows.length > 0 ? rows.map(({ row }) => row) : [null];
}

export type ReplayedChange = AuthoredChange & { revision: number };

/**
 * In the order of their commits: the changes of a host, and of these roles and groups. The last change of each before the
 * span comes first, and has the revision after which the span starts. A change of a role or a group has `before` only if it
 * has no `after`.
 */
export async function* changesAround(
  tx: Db,
  certname: string,
  { roles, groups }: Record<'roles' | 'groups', string[]>,
  span: Span,
): AsyncGenerator<ReplayedChange> {
  const start = span.after?.revision ?? 0;
  const query = sql<ReplayedChange>`
    with record (kind, name) as (
      select 'node', ${certname}::text
      union select 'group', unnest(${groups}::text[])
      union select 'role', unnest(${roles}::text[]))
    select c.id, c.changeset, c.kind, c.name, c.action, c.after,
      case when c.kind not in ('role', 'group') or c.after is null then c.before end as before,
      s.at, s.actor, s.stack, s.message, s.git_commit, greatest(s.revision, ${start}) as revision
    from (
      select c.* from record, lateral (${changesOfRecord(span)}) as c
      union all select c.* from encapi_internal.changes as c where ${changeFits({ certname })} and kind <> 'node'
        and ${REVISION} between ${start + 1} and ${span.until?.revision ?? Number.MAX_SAFE_INTEGER}
    ) as c join encapi_internal.changesets as s on s.id = c.changeset
    order by revision, c.id`;
  for await (const page of inPages(tx, query, REPLAYED_ROWS)) yield* page;
}
