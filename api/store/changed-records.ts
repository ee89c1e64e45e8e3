import { type RawBuilder, sql } from 'kysely';
import { RECORD_KINDS, type RecordKind } from '../../core/model/records.ts';
import { COUNT_ONLY, COUNTED_ROWS, type Excerpt, excerptOf, type Slice } from './excerpts.ts';
import type { GateRun } from './gate-runs.ts';
import { KIND_RANK, lastChangesetOf, OF_RECORD, ofChangeset, withDefaults } from './history.ts';
import { keptUpToDate, type Look } from './kept-results.ts';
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

/** Every form keeps these as they are, and comparing them is far cheaper than building two forms. */
const PLAIN_COLUMNS = ['params', 'role', 'classes', 'default_params'];

function differ(form: Form, before: RawBuilder<unknown>, after: RawBuilder<unknown>): RawBuilder<boolean> {
  const plainly = PLAIN_COLUMNS.map((column) => sql`${before} -> ${sql.lit(column)} <> ${after} -> ${sql.lit(column)}`);
  return sql`case when ${sql.join(plainly, sql` or `)} then true when ${before} = ${after} then false
    else ${form(before)} is distinct from ${form(after)} end`;
}

/** Records that differ, in the order of the console's lists. */
interface Differing {
  /** Of each record, a change before which it was as at the moment. */
  ids: number[];
  stacks: (string | null)[];
}

/** The start of that list. Checking every record of a mass edit would take seconds, so the rest waits until it is asked for. */
interface Findings extends Differing {
  /** The same of the records after those, which may or may not differ. */
  unchecked: number[];
}

type IsEnough = (findings: Findings) => boolean;

const CHECKED_AT_ONCE = 2000;

/** Of `firstChanges`, which has for each record its first change after the moment, those whose record still differs. */
async function stillDiffering(db: Db, firstChanges: RawBuilder<unknown>, form: Form): Promise<Differing> {
  const { rows } = await sql<Differing>`
    select coalesce(json_agg(id), '[]') as ids, coalesce(json_agg(stack), '[]') as stacks from (
      select id, coalesce(first.before, latest.after) ->> 'stack' as stack from (${firstChanges}) as first
      cross join lateral (
        select after from encapi_internal.changes where name = first.name and kind = first.kind order by id desc limit 1
      ) as latest
      where ${differ(form, sql`first.before`, sql`latest.after`)} order by ${KIND_RANK}, name) as differing`.execute(
    db,
  );
  return rows[0] as Differing;
}

async function described(db: Db, all: number[], form: Form, slice: Slice): Promise<Excerpt<ChangedRecord>> {
  const { rows: ids, total } = excerptOf(all, slice);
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
      where name = first.name and kind = first.kind and ${differ(form, sql`c.before`, sql`c.after`)}
      order by id desc limit 1) as latest
    join encapi_internal.changesets as s on s.id = latest.changeset
    order by place`.execute(db);
  return { rows, total };
}

function fills({ offset, limit }: Slice, ids: number[]): boolean {
  return ids.length > offset + limit + COUNTED_ROWS;
}

/** A query of its own, because in a join Postgres cannot guess how few of all changes these hold, and reads them all. */
async function changesetsWhere(db: Db, condition: RawBuilder<unknown>): Promise<number[]> {
  const { rows } = await sql<{ ids: number[] | null }>`
    select json_agg(id) as ids from encapi_internal.changesets where ${condition}`.execute(db);
  return rows[0]?.ids ?? [];
}

/**
 * Checks the records that the changesets have touched, and those that were not cleared at the earlier look, until it has
 * found enough. `check` gets a query for the first of these changes of each record.
 */
async function readFindings(
  db: Db,
  changesets: number[],
  earlier: Findings | undefined,
  check: (firstChanges: RawBuilder<unknown>) => Promise<Differing>,
  isEnough: IsEnough,
): Promise<Findings> {
  const open = earlier ? earlier.ids.concat(earlier.unchecked) : [];
  const { rows } = await sql<{ ids: number[] }>`
    select coalesce(json_agg(id), '[]') as ids from (
      select min(id) as id from (
        select id, kind, name from encapi_internal.changes where kind = any(${RECORD_KINDS}) and changeset = any(${changesets})
        union all select id, kind, name from encapi_internal.changes where id = any(${open})
      ) as candidates group by kind, name order by ${KIND_RANK}, name) as suspects`.execute(db);
  const found: Findings = { ids: [], stacks: [], unchecked: rows[0]?.ids ?? [] };
  while (found.unchecked.length > 0 && !isEnough(found)) {
    const next = found.unchecked.splice(0, CHECKED_AT_ONCE);
    const { ids, stacks } = await check(
      sql`select id, kind, name, before from encapi_internal.changes where id = any(${next})`,
    );
    found.ids.push(...ids);
    found.stacks.push(...stacks);
  }
  return found;
}

function keptFindings(
  db: Db,
  name: string,
  isEnough: IsEnough,
  find: (tx: Db, earlier?: Look<Findings>) => Promise<Findings>,
): Promise<Findings> {
  return keptUpToDate(db, name, find, (found) => found.unchecked.length === 0 || isEnough(found));
}

/** A record that did not differ at the earlier look was then as the gate saw it, so its changes before that do not matter. */
function sinceGate(db: Db, { id, at, report }: GateRun, isEnough: IsEnough): Promise<Findings> {
  // A stored report may lack the revision that the gate saw.
  const afterGate = report.revision === undefined ? sql`at > ${at}` : sql`revision > ${report.revision}`;
  return keptFindings(db, `gate ${id} ${at}`, isEnough, async (tx, earlier) => {
    const later = await changesetsWhere(tx, sql`${afterGate} and revision > ${earlier?.revision ?? 0}`);
    return readFindings(tx, later, earlier?.found, (first) => stillDiffering(tx, first, asServed), isEnough);
  });
}

/** What may give hosts another answer than this run of the gate saw. */
export async function changedSinceGate(db: Db, run: GateRun, slice: Slice): Promise<Excerpt<ChangedRecord>> {
  const { ids, unchecked } = await sinceGate(db, run, (found) => fills(slice, found.ids));
  return { ...(await described(db, ids, asServed, slice)), hasMore: unchecked.length > 0 };
}

export async function isOutdated(db: Db, run: GateRun): Promise<boolean> {
  return (await changedSinceGate(db, run, COUNT_ONLY)).total > 0;
}

/** An apply that changes nothing makes no changeset, and an upgraded database may have only changesets. */
function lastApplyOf(stack: RawBuilder<unknown>): RawBuilder<unknown> {
  return sql`
    select max(at) as at from (
      select at from encapi_internal.last_applies where stack = ${stack}
      union all select at from (${lastChangesetOf(stack)}) as latest
      where exists (select from nodes where stack = ${stack}) or exists (select from roles where stack = ${stack})
    ) as applies`;
}

/** Those of `records`, a query for kinds and names, that were edited past their stack. */
function editsAmong(db: Db, records: RawBuilder<unknown>): Promise<Differing> {
  // A deletion settles nothing, since it may come from the apply of a stack to which an edit had moved the record.
  const lastDeclared = sql`
    select c.id from ${OF_RECORD} and c.action <> 'delete' and ${ofChangeset('stack')} is not null order by c.id desc limit 1`;
  const firstChanges = sql`
    with edits as materialized (
      select record.kind, record.name, edit.* from (${records}) as record (kind, name)
      cross join lateral (
        select c.id, ${ofChangeset('at')} as at, coalesce(c.before, c.after) ->> 'stack' as owner from ${OF_RECORD}
          and c.id > coalesce((${lastDeclared}), 0) and ${ofChangeset('stack')} is null
        offset 0) as edit),
    applied as (
      select jsonb_object_agg(owner, at) as times
      from (select distinct owner from edits where owner is not null) as owners, lateral (${lastApplyOf(sql`owners.owner`)}) as last)
    select id, kind, name, before from encapi_internal.changes where id = any(array(
      select min(id) from edits where at > ((select times from applied) ->> owner)::timestamptz group by kind, name))`;
  return stillDiffering(db, firstChanges, asDeclared);
}

/** Only a change outside an apply can add a record to those that were found at the earlier look. */
async function readEdits(db: Db, earlier: Look<Findings> | undefined, isEnough: IsEnough): Promise<Findings> {
  const oldestApply = sql`
    select min(at) from (
      select stack from nodes union select stack from roles union select stack from encapi_internal.last_applies
    ) as stacks, lateral (${lastApplyOf(sql`stacks.stack`)}) as applied`;
  const isNew = earlier ? sql`revision > ${earlier.revision}` : sql`at > (${oldestApply})`;
  const outsideApplies = await changesetsWhere(db, sql`stack is null and ${isNew}`);
  const check = (changes: RawBuilder<unknown>): Promise<Differing> =>
    editsAmong(db, sql`select kind, name from (${changes}) as suspects`);
  return readFindings(db, outsideApplies, earlier?.found, check, isEnough);
}

function idsWithin(stack: string | undefined, { ids, stacks }: Differing): number[] {
  return stack === undefined ? ids : ids.filter((_, index) => stacks[index] === stack);
}

/** What was changed outside an apply since the last apply of the stack that owns it. The next apply undoes it. */
export async function editsPastStacks(
  db: Db,
  stack: string | undefined,
  slice: Slice,
): Promise<Excerpt<ChangedRecord>> {
  const isEnough: IsEnough = (found) => fills(slice, idsWithin(stack, found));
  const found = await keptFindings(db, 'edits', isEnough, (tx, earlier) => readEdits(tx, earlier, isEnough));
  return { ...(await described(db, idsWithin(stack, found), asDeclared, slice)), hasMore: found.unchecked.length > 0 };
}

/** The same among a few records. */
export async function editsOf(
  db: Db,
  records: [kind: RecordKind, name: string][],
  slice: Slice,
): Promise<ChangedRecord[]> {
  const { ids } = await editsAmong(db, sql`values ${sql.join(records.map((key) => sql`(${sql.join(key)})`))}`);
  return (await described(db, ids, asDeclared, slice)).rows;
}
