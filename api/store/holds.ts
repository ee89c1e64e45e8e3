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
      coalesce(array_agg(plan) filter (where not is_deferral), '{}') as plans,
      coalesce(array_agg(plan) filter (where is_deferral), '{}') as deferrals
    from (
      select name, mark, null as plan, null::boolean as is_deferral, false as is_waiting
      from encapi_internal.holds where kind = ${kind} and name = any(${names})
      union all
      select name, null, plan, is_deferral, is_waiting
      from encapi_internal.handovers where kind = ${kind} and name = any(${names})
    ) as parts group by name`.execute(db);
  return new Map(rows.map((row) => [row.name, row]));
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

export async function announceHandover(tx: Db, { kind, names, plan, is_deferral = false }: Handover): Promise<void> {
  await sql`with oldest as (
      delete from encapi_internal.handovers where kind = ${kind} and (name, plan) in (
        select name, plan from (
          select name, plan, row_number() over (partition by name order by is_waiting desc, at desc) as place
          from encapi_internal.handovers where kind = ${kind} and name = any(${names})
        ) as ranked where place > ${KEPT_HANDOVERS}))
    insert into encapi_internal.handovers (kind, name, plan, is_deferral)
    select ${kind}, unnest(${names}::text[]), ${plan}, ${is_deferral}
    on conflict do nothing`.execute(tx);
}

/** For resources that their old address has let go. They wait for their new one however long that takes. */
export async function keepHandoversOpen(tx: Db, kind: ResourceKind, names: string[]): Promise<void> {
  if (names.length === 0) return;
  await sql`update encapi_internal.handovers set is_waiting = true where kind = ${kind} and name = any(${names})`.execute(
    tx,
  );
}
