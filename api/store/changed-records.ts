import { type RawBuilder, sql } from 'kysely';
import { RECORD_KINDS, type RecordKind } from '../../core/model/records.ts';
import { holds } from './conditions.ts';
import { type Excerpt, readExcerpt, type Slice } from './excerpts.ts';
import type { GateRun } from './gate-runs.ts';
import { KIND_RANK, withDefaults } from './history.ts';
import { exactFirst, nameFits } from './names.ts';
import { OVERRIDE_COLUMNS } from './rows.ts';
import type { Db } from './tables.ts';

// Nodes, roles and groups that are no longer as they were at some moment, read from the history.
// A change that was undone does not count.

export interface ChangedRecord {
  kind: RecordKind;
  name: string;
  action: 'create' | 'update' | 'delete';
  /** The columns that differ. */
  fields: string[];
  /** Of a node: its environment then and now. */
  environments: [string | null, string | null];
  stack: string | null;
  /** The latest change that counts. */
  changeset: number;
  at: string;
  actor: string;
}

/** Brings a row of the history to the form in which it is compared. */
type Form = (row: RawBuilder<unknown>) => RawBuilder<unknown>;

const OVERRIDE_KEYS = sql`${sql.lit(`{${OVERRIDE_COLUMNS}}`)}::text[]`;

/** What decides a host's answer. */
const asServed: Form = (row) => sql`(${withDefaults(row)} - 'description' - ${OVERRIDE_KEYS})`;

/** What an apply sets. It leaves an override in place. */
const asDeclared: Form = (row) => sql`((${withDefaults(row)} - ${OVERRIDE_KEYS}) || case
  when ${row} -> 'override_environment' = ${row} -> 'environment' and ${row} ->> 'previous_environment' is not null
  then jsonb_build_object('environment', ${row} -> 'previous_environment') else '{}' end)`;

/** Of `firstChanges`, which has for each record its first change after the moment, those whose record still differs. */
function stillDiffering(firstChanges: RawBuilder<unknown>, form: Form): RawBuilder<unknown> {
  return sql`
    select id, kind, name from (${firstChanges}) as first
    where ${form(sql`first.before`)} is distinct from (
      select ${form(sql`after`)} from encapi_internal.changes
      where name = first.name and kind = first.kind order by id desc limit 1)`;
}

/** Comparing rows is the costly part, so one pass counts them and picks the slice, and only that is described. */
async function readChanged(
  db: Db,
  firstChanges: RawBuilder<unknown>,
  form: Form,
  { offset, limit }: Slice,
): Promise<Excerpt<ChangedRecord>> {
  const picked = await sql<{ total: number; ids: string[] }>`
    with changed as materialized (${stillDiffering(firstChanges, form)})
    select (select count(*) from changed) as total,
      array(select id from changed order by ${KIND_RANK}, name offset ${offset} limit ${limit}) as ids`.execute(db);
  const { total = 0, ids = [] } = picked.rows[0] ?? {};
  if (ids.length === 0) return { rows: [], total };
  const was = form(sql`first.before`);
  const is = form(sql`latest.after`);
  const { rows } = await sql<ChangedRecord>`
    select first.kind, first.name, coalesce(first.before, latest.after) ->> 'stack' as stack, s.id as changeset, s.at, s.actor,
      case when first.before is null then 'create' when latest.after is null then 'delete' else 'update' end as action,
      array(select key from jsonb_object_keys(${was} || ${is}) as key
        where ${was} -> key is distinct from ${is} -> key order by key) as fields,
      array[${was} ->> 'environment', ${is} ->> 'environment'] as environments
    from unnest(${ids}::bigint[]) with ordinality as picked (id, place)
    join encapi_internal.changes as first using (id)
    cross join lateral (
      select after, changeset from encapi_internal.changes as c
      where name = first.name and kind = first.kind and ${form(sql`c.before`)} is distinct from ${form(sql`c.after`)}
      order by id desc limit 1) as latest
    join encapi_internal.changesets as s on s.id = latest.changeset
    order by place`.execute(db);
  return { rows, total };
}

const OF_RECORDS = sql`c.kind = any(${RECORD_KINDS})`;

/** A query of its own, because in a join Postgres cannot guess how few of all changes these hold, and reads them all. */
async function changesetsWhere(db: Db, condition: RawBuilder<unknown>): Promise<number[]> {
  const { rows } = await sql<{ id: number }>`select id from encapi_internal.changesets where ${condition}`.execute(db);
  return rows.map(({ id }) => id);
}

async function firstChangesAfter(db: Db, { at, report: { revision } }: GateRun): Promise<RawBuilder<unknown>> {
  // A stored report may lack the revision that the gate saw.
  const later = await changesetsWhere(db, revision === undefined ? sql`at > ${at}` : sql`revision > ${revision}`);
  return sql`select c.* from encapi_internal.changes as c where ${OF_RECORDS} and changeset = any(${later})
    and not exists (select from encapi_internal.changes
      where name = c.name and kind = c.kind and id < c.id and changeset = any(${later}))`;
}

/** What may give hosts another answer than this run of the gate saw. */
export async function changedSinceGate(db: Db, run: GateRun, slice: Slice): Promise<Excerpt<ChangedRecord>> {
  return readChanged(db, await firstChangesAfter(db, run), asServed, slice);
}

export async function isOutdated(db: Db, run: GateRun): Promise<boolean> {
  const changed = stillDiffering(await firstChangesAfter(db, run), asServed);
  return holds(db, sql`exists (${changed})`);
}

/** What was changed outside an apply since the last apply of the stack that owns it. The next apply undoes it. */
export async function editsPastStacks(
  db: Db,
  only: { stack?: string; records?: [kind: RecordKind, name: string][] },
  slice: Slice,
): Promise<Excerpt<ChangedRecord>> {
  // An apply that changes nothing makes no changeset, and an upgraded database may have only changesets.
  const applied = sql`
    select stack, max(at) as at from (
      select stack, at from encapi_internal.changesets as s
      where exists (select from nodes where stack = s.stack) or exists (select from roles where stack = s.stack)
      union all select stack, at from encapi_internal.last_applies) as applies
    where stack = coalesce(${only.stack ?? null}, stack) group by stack`;
  const outsideApplies = await changesetsWhere(
    db,
    sql`stack is null and at > (select min(at) from (${applied}) as applied)`,
  );
  const firstChanges = sql`
    select distinct on (c.kind, c.name) c.id, c.kind, c.name, c.before from encapi_internal.changes as c
    join encapi_internal.changesets as s on s.id = c.changeset
    join (${applied}) as applied on applied.stack = coalesce(c.before, c.after) ->> 'stack' and applied.at < s.at
    where c.changeset = any(${outsideApplies})
      and ${only.records ? sql`(c.kind, c.name) in (${sql.join(only.records.map((key) => sql`(${sql.join(key)})`))})` : OF_RECORDS}
      and not exists (
        select from encapi_internal.changes as later join encapi_internal.changesets as its on its.id = later.changeset
        where later.name = c.name and later.kind = c.kind and later.id > c.id and its.stack is not null)
    order by c.kind, c.name, c.id`;
  return readChanged(db, firstChanges, asDeclared, slice);
}

export interface Deletion {
  id: number;
  name: string;
  changeset: number;
  at: string;
  actor: string;
}

/** Records that were deleted and have not come back. `name` is searched for, and `exactly` is not. */
export function deletedRecords(
  db: Db,
  kind: RecordKind,
  { name, exactly }: { name?: string; exactly?: string },
  slice: Slice,
): Promise<Excerpt<Deletion>> {
  const query = sql<Deletion>`
    select c.id, c.name, c.changeset, s.at, s.actor
    from encapi_internal.changes as c join encapi_internal.changesets as s on s.id = c.changeset
    where c.kind = ${kind} and c.action = 'delete' and ${nameFits('c.name', name)}
      and ${exactly === undefined ? true : sql`c.name = ${exactly}`}
      and not exists (select from encapi_internal.changes where name = c.name and kind = c.kind and id > c.id)`;
  return readExcerpt(db, query, exactFirst('name', name), slice);
}
