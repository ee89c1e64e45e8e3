import { sql } from 'kysely';
import type { Kind } from '../../core/model/records.ts';
import type { ResourceKind } from '../../core/model/resources.ts';
import type { Hold } from '../../core/plan/holds.ts';
import { markOf } from '../../core/plan/marks.ts';
import type { Handover } from '../../core/schemas/resources.ts';
import { MICROSECONDS_NOW } from './clock.ts';
import type { Db } from './tables.ts';

// The holds and handovers of core/plan/holds.ts. The mark of a stack is with its last apply.

/** Plans that are never applied leave their handovers behind, so only the latest of each resource are kept. */
const KEPT_HANDOVERS = 100;

/** By name. */
export async function readHolds(db: Db, kind: ResourceKind, names: string[]): Promise<Map<string, Hold>> {
  if (names.length === 0) return new Map();
  const { rows } = await sql<Hold & { name: string }>`
    select name, max(mark) as mark, bool_or(is_waiting) as "isWaiting",
      coalesce(array_agg(plan) filter (where plan is not null and awaited is null), '{}') as plans,
      coalesce(json_agg(json_build_object('plan', plan, 'awaited', awaited)) filter (where awaited is not null), '[]') as deferrals
    from (
      select name, mark, null as plan, null::integer as awaited, false as is_waiting
      from encapi_internal.holds where kind = ${kind} and name = any(${names})
      union all
      select name, null, plan, awaited, is_waiting
      from encapi_internal.handovers where kind = ${kind} and name = any(${names})
    ) as parts group by name`.execute(db);
  return new Map(rows.map((row) => [row.name, row]));
}

/** Those of the names whose record a state holds. */
export async function heldNames(db: Db, kind: Kind, names: string[]): Promise<string[]> {
  return [...(await readHolds(db, kind, names))].flatMap(([name, { mark }]) => (mark ? name : []));
}

/** Ends the holds and the handovers of these resources. */
export async function dropHolds(tx: Db, kind: ResourceKind, names: string[]): Promise<void> {
  if (names.length === 0) return;
  await sql`with ended as (delete from encapi_internal.handovers where kind = ${kind} and name = any(${names}))
    delete from encapi_internal.holds where kind = ${kind} and name = any(${names})`.execute(tx);
}

/** Gives these records the mark of a write that `run` makes now, and returns that. It ends their handovers. */
export async function storeHolds(tx: Db, kind: Kind, names: string[], run: string): Promise<string> {
  const { rows } = await sql<{ mark: string }>`
    with ended as (delete from encapi_internal.handovers where kind = ${kind} and name = any(${names})),
    made as (select ${MICROSECONDS_NOW} || ${markOf('', run)} as mark),
    stored as (
      insert into encapi_internal.holds (kind, name, mark) select ${kind}, unnest(${names}::text[]), mark from made
      on conflict (kind, name) do update set mark = excluded.mark)
    select mark from made`.execute(tx);
  return rows[0]?.mark as string;
}

export async function announceHandover(tx: Db, { kind, names, plan, awaited }: Handover): Promise<void> {
  await sql`with oldest as (
      delete from encapi_internal.handovers where kind = ${kind} and (name, plan) in (
        select name, plan from (
          select name, plan, row_number() over (partition by name order by is_waiting desc, at desc) as place
          from encapi_internal.handovers where kind = ${kind} and name = any(${names})
        ) as ranked where place > ${KEPT_HANDOVERS}))
    insert into encapi_internal.handovers (kind, name, plan, awaited)
    select ${kind}, unnest(${names}::text[]), ${plan}, ${awaited ?? null}::integer
    on conflict do nothing`.execute(tx);
}

/** For resources that their old address has let go. They wait for their new one. */
export async function keepHandoversOpen(tx: Db, kind: ResourceKind, names: string[]): Promise<void> {
  if (names.length === 0) return;
  await sql`update encapi_internal.handovers set is_waiting = true, at = clock_timestamp()
    where kind = ${kind} and name = any(${names})`.execute(tx);
}

export interface AbandonedRecord {
  kind: 'node' | 'role';
  name: string;
  stack: string | null;
}

/**
 * The nodes and roles that an unfinished apply has let go, that nothing has written since, and that no host needs: a node that
 * has not asked for a day, and a role that no node has.
 */
export async function abandonedRecords(db: Db): Promise<AbandonedRecord[]> {
  const { rows } = await sql<AbandonedRecord>`
    with waiting as (select *, at < now() - interval '1 day' as is_old from encapi_internal.handovers where is_waiting)
    select kind, name, stack from waiting join nodes on kind = 'node' and certname = name
    where is_old and updated_at <= at and not exists (
      select from encapi_internal.lookups where result = 'known' and certname = name and last_at > now() - interval '1 day')
    union
    select kind, name, stack from waiting join roles using (name)
    where kind = 'role' and (is_old or awaited is not null) and updated_at <= at
      and not exists (select from nodes where role = name)`.execute(db);
  return rows;
}
