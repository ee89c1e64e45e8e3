import { type RawBuilder, sql } from 'kysely';
import type { Group } from '../../core/model/records.ts';
import { type AuthoredChange, changeFits, OF_RECORD, ofChangeset } from './history.ts';
import { type Rows, TABLES } from './rows.ts';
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

/** A version of a group for each way in which one has ever admitted hosts. */
export async function everAdmitting(tx: Db): Promise<Group[]> {
  const { rows } = await sql<{ after: Rows['group'] }>`
    select distinct on (after -> 'match', after -> 'admit', after -> 'stack') after from encapi_internal.changes
    where kind = 'group' and after ->> 'admit' is not null`.execute(tx);
  return rows.map(({ after }) => TABLES.group.fromRow(after));
}

const REVISION = ofChangeset('revision');

/** The id of the last change of `record` by then, or 0. One record's changes have their ids in the order of their commits. */
function lastChangeBy({ revision, id }: Place): RawBuilder<unknown> {
  const later = sql`select c.id from ${OF_RECORD} and c.id > ${id} and ${REVISION} > ${revision} order by c.id limit 1`;
  return sql`coalesce((select c.id from ${OF_RECORD} and ${REVISION} <= ${revision}
    and c.id < coalesce((${later}), ${Number.MAX_SAFE_INTEGER}) order by c.id desc limit 1), 0)`;
}

export type ReplayedChange = AuthoredChange & { revision: number };

/**
 * In the order of their commits: the changes of a host, of each role that it may have had, and of all groups. The last
 * change of each before the span comes first, and has the revision after which the span starts. A change of a role or a
 * group has `before` only if it has no `after`.
 */
export async function* changesAround(tx: Db, certname: string, { after, until }: Span): AsyncGenerator<ReplayedChange> {
  const start = after?.revision ?? 0;
  const query = sql<ReplayedChange>`
    with record (kind, name) as (
      select 'node', ${certname}::text
      union select distinct 'group', name from encapi_internal.changes where kind = 'group'
      union select 'role', after ->> 'role' from encapi_internal.changes where kind = 'node' and name = ${certname}
      union select 'role', after #>> '{admit,role}' from encapi_internal.changes
        where kind = 'group' and after ->> 'admit' is not null)
    select c.id, c.changeset, c.kind, c.name, c.action, c.after,
      case when c.kind not in ('role', 'group') or c.after is null then c.before end as before,
      s.at, s.actor, s.stack, s.message, s.git_commit, greatest(s.revision, ${start}) as revision
    from (
      select c.* from record, lateral (
        select * from encapi_internal.changes where name = record.name and kind = record.kind
          and id >= ${after ? lastChangeBy(after) : 0} and ${until ? sql`id <= ${lastChangeBy(until)}` : true} offset 0) as c
      union all select c.* from encapi_internal.changes as c where ${changeFits({ certname })} and kind <> 'node'
        and ${REVISION} between ${start + 1} and ${until?.revision ?? Number.MAX_SAFE_INTEGER}
    ) as c join encapi_internal.changesets as s on s.id = c.changeset
    order by revision, c.id`;
  for await (const page of inPages(tx, query, REPLAYED_ROWS)) yield* page;
}
