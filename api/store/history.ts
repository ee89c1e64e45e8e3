import { type Insertable, type RawBuilder, type Selectable, sql } from 'kysely';
import { KIND_NAMES, KINDS } from '../../core/model/records.ts';
import type { Authorship, ChangesetView, HistoryFilter, Page } from '../../core/schemas/history.ts';
import type { JsonObject } from '../../core/values/json.ts';
import { DEFAULT_COLUMNS, OVERRIDE_COLUMNS } from './rows.ts';
import type { ChangeRow, Db } from './tables.ts';

export const DEFAULT_PAGE = 50;
/** As in git, a shorter start of a commit would be too likely to name another one. */
const SHORTEST_SHA = 7;
/** A row holds a whole record twice, and a record can be large. */
const ROWS_PER_QUERY = 25;

/** A redaction stands in the history of the record that it names. */
const SUBJECT = sql<string>`case c.kind when 'redaction' then c.after ->> 'record' else c.kind end`;

/** Orders a column `kind`: what nodes refer to, then nodes, then the rest. */
export const KIND_RANK = sql`array_position(${KIND_NAMES.map((kind) => KINDS[kind].inHistory)}::text[], kind), kind`;

export type AuthoredChange = Selectable<ChangeRow> & Authorship;

/** The changes `c` that meet a condition, with their changesets `s`. */
export function authoredChanges(condition: RawBuilder<unknown>): RawBuilder<AuthoredChange> {
  return sql`select c.*, s.at, s.actor, s.stack, s.message, s.git_commit
    from encapi_internal.changes as c join encapi_internal.changesets as s on s.id = c.changeset where ${condition}`;
}

/** A column of the changeset of the change `c`. With a join, Postgres may go through all changes of a large changeset. */
export function ofChangeset(column: 'revision' | 'at' | 'stack'): RawBuilder<unknown> {
  return sql`(select ${sql.ref(column)} from encapi_internal.changesets where id = c.changeset)`;
}

/** The rest of a `from` clause for the changes `c` of `record`, which has a kind and a name. */
export const OF_RECORD = sql`encapi_internal.changes as c where c.name = record.name and c.kind = record.kind`;

/** The filter as a condition on the changes `c`. */
export function changeFits({ certname, role, group, changeset, before }: HistoryFilter): RawBuilder<unknown> {
  const conditions = [
    certname !== undefined && sql`c.name = ${certname} and ${SUBJECT} in ('node', 'enrollment', 'autosign')`,
    role !== undefined && sql`c.name = ${role} and ${SUBJECT} = 'role'`,
    group !== undefined && sql`c.name = ${group} and ${SUBJECT} = 'group'`,
    changeset !== undefined && sql`c.changeset = ${changeset}`,
    before !== undefined && sql`c.id < ${before}`,
  ];
  return sql`(${sql.join([sql`true`, ...conditions.filter((condition) => condition !== false)], sql` and `)})`;
}

/** Newest first. `only` gives a further condition on the changes `c`, and is asked again for each page. */
export async function* eachChange(
  db: Db,
  filter: HistoryFilter,
  only = (): RawBuilder<unknown> => sql`true`,
): AsyncGenerator<AuthoredChange> {
  let { before, limit: left = DEFAULT_PAGE } = filter;
  for (; left > 0; left -= ROWS_PER_QUERY) {
    const { rows } =
      await sql<AuthoredChange>`${authoredChanges(sql`${changeFits({ ...filter, before })} and ${only()}`)}
      order by c.id desc limit ${Math.min(left, ROWS_PER_QUERY)}`.execute(db);
    yield* rows;
    if (rows.length < ROWS_PER_QUERY) return;
    before = rows.at(-1)?.id;
  }
}

const PARAMETER_COLUMNS = sql`'{params,default_params}'::text[]`;

/** Whether a change `c` may have set one of these parameters, or anything that is not a parameter. */
export function maySet(names: string[]): RawBuilder<unknown> {
  const parameters = (row: RawBuilder<unknown>): RawBuilder<unknown> =>
    sql`coalesce(${row} -> 'params', ${row} -> 'default_params')`;
  return sql`(c.before - ${PARAMETER_COLUMNS} is distinct from c.after - ${PARAMETER_COLUMNS}
    or exists (select from unnest(${names}::text[]) as key
      where ${parameters(sql`c.before`)} -> key is distinct from ${parameters(sql`c.after`)} -> key))`;
}

/** Who last changed the override of a node. */
export async function overrideAuthor(db: Db, certname: string): Promise<{ actor: string; via: string } | undefined> {
  const { rows } = await sql<{ actor: string; via: string }>`
    select actor, via from encapi_internal.changes as c join encapi_internal.changesets as s on s.id = c.changeset
    where kind = 'node' and name = ${certname}
      and (before -> 'override_environment', before -> 'override_until', before -> 'override_reason')
        is distinct from (after -> 'override_environment', after -> 'override_until', after -> 'override_reason')
    order by c.id desc limit 1`.execute(db);
  return rows[0];
}

/** The time and the actor of the last apply of a stack that changed something. */
export function lastChangesetOf(stack: RawBuilder<unknown>): RawBuilder<unknown> {
  return sql`select at, actor from encapi_internal.changesets where stack = ${stack} order by at desc limit 1`;
}

export function listChangesets(db: Db, page: Page): Promise<ChangesetView[]> {
  return db
    .selectFrom('audit.changesets')
    .select(['changeset', 'at', 'actor', 'stack', 'message', 'git_commit', 'changes'])
    .where('changeset', '<', page.before ?? Number.MAX_SAFE_INTEGER)
    .orderBy('changeset', 'desc')
    .limit(page.limit ?? DEFAULT_PAGE)
    .execute();
}

export async function findChangeset(db: Db, id: number): Promise<ChangesetView | undefined> {
  const [nearest] = await listChangesets(db, { before: id + 1, limit: 1 });
  return nearest?.changeset === id ? nearest : undefined;
}

export interface NetChange {
  kind: string;
  name: string;
  before: JsonObject | null;
  after: JsonObject | null;
  /** The latest change of the record, if that left another row than `after`. */
  later: { changeset: number; after: JsonObject | null } | null;
  /** Another changeset that changed the record between two of these, unless it only undid the earlier. */
  between: number | null;
  changes_override: boolean;
}

/** A row from before a field was added lacks it, and equals a later row that has the field's default. */
export function withDefaults(row: RawBuilder<unknown>): RawBuilder<unknown> {
  return sql`(${JSON.stringify(DEFAULT_COLUMNS)}::jsonb || ${row})`;
}

function overrideIn(row: RawBuilder<unknown>): RawBuilder<unknown> {
  return sql`(${row} ->> 'override_environment', ${row} ->> 'override_until', ${row} ->> 'override_reason')`;
}

/** A row as it would be without an override. */
function declaredRow(row: RawBuilder<unknown>): RawBuilder<unknown> {
  const column = sql`case when ${row} ->> 'override_environment' = ${row} ->> 'environment' then 'previous_environment' else 'environment' end`;
  return sql`(${withDefaults(row)} - ${[...OVERRIDE_COLUMNS]}::text[] || jsonb_build_object('environment', ${row} -> (${column})))`;
}

/** The changesets whose git commit starts with `sha`, or is a short form of it. The oldest comes first. */
export async function changesetsOfCommit(db: Db, sha: string): Promise<{ id: number; git_commit: string }[]> {
  const { rows } = await sql<{ id: number; git_commit: string }>`
    select id, lower(git_commit) as git_commit from encapi_internal.changesets
    where lower(git_commit) = lower(${sha}) or (least(length(git_commit), length(${sha})) >= ${SHORTEST_SHA}
      and (starts_with(lower(git_commit), lower(${sha})) or starts_with(lower(${sha}), lower(git_commit))))
    order by id`.execute(db);
  return rows;
}

/** What these changesets together did to each record, however many statements it took. */
export async function netChanges(db: Db, changesets: number[]): Promise<NetChange[]> {
  const { rows } = await sql<NetChange>`
    select net.*, case when latest.after is distinct from net.after then to_jsonb(latest) end as later
    from (
      select kind, name, (array_agg(before order by id))[1] as before, (array_agg(after order by id desc))[1] as after,
        max(case when is_interrupted then (
          select changeset from encapi_internal.changes
          where name = own.name and kind = own.kind and id < own.id order by id desc limit 1) end) as between,
        bool_or(${overrideIn(sql`before`)} is distinct from ${overrideIn(sql`after`)}) as changes_override
      from (
        select *, changeset <> lag(changeset) over record
          and ${declaredRow(sql`before`)} is distinct from ${declaredRow(sql`lag(after) over record`)}
          and ${declaredRow(sql`before`)} is distinct from ${declaredRow(sql`first_value(before) over record`)} as is_interrupted
        from encapi_internal.changes where changeset = any(${changesets})
        window record as (partition by kind, name order by id)
      ) as own group by kind, name
    ) as net
    cross join lateral (
      select changeset, after from encapi_internal.changes
      where name = net.name and kind = net.kind order by id desc limit 1
    ) as latest
    where net.before is distinct from net.after
    order by net.kind desc, net.name`.execute(db);
  return rows;
}

/** For an event that changes no row, and so fires no trigger. */
export async function recordChange(tx: Db, change: Omit<Insertable<ChangeRow>, 'changeset'>): Promise<void> {
  await tx
    .insertInto('encapi_internal.changes')
    .values({ ...change, changeset: sql`encapi_internal.current_changeset()` })
    .execute();
}
