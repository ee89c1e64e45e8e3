import { type RawBuilder, sql } from 'kysely';
import { type CauseGroup, CLOSING_GROUPS } from '../../core/gate/findings.ts';
import { GROUP_TITLES } from '../../core/gate/formats.ts';
import { sentencesWithoutSecrets } from '../../core/gate/shown-causes.ts';
import type { Cause, GateReport, GateResult } from '../../core/schemas/gate.ts';
import { type Excerpt, readExcerpt, type Slice } from './excerpts.ts';
import type { Db } from './tables.ts';

// Stored gate results. A whole report can be megabytes, so for the console Postgres takes it apart.

const GROUPS = Object.keys(GROUP_TITLES);
const HOST_LISTS = ['failing', 'new_nodes', 'admitted_hosts'] as const;
const EXAMPLES = 3;

export interface GateRun {
  id: number;
  at: string;
  actor: string;
  report: Omit<GateReport, CauseGroup | (typeof HOST_LISTS)[number]>;
}

async function findRuns(db: Db, condition: RawBuilder<unknown>, slice = { offset: 0, limit: 1 }): Promise<GateRun[]> {
  const { rows } = await sql<GateRun>`
    select id, at, actor, report - ${[...GROUPS, ...HOST_LISTS]}::text[] as report from (
      select * from encapi_internal.gate_results where ${condition}
      order by id desc offset ${slice.offset} limit ${slice.limit}) as runs
    order by id desc`.execute(db);
  return rows.map((run) => ({ ...run, report: sentencesWithoutSecrets(run.report) }));
}

/** The latest first. */
export async function gateRuns(db: Db, slice: Slice): Promise<Excerpt<GateRun>> {
  const { total } = await db
    .selectFrom('encapi_internal.gate_results')
    .select(sql<number>`count(*)`.as('total'))
    .executeTakeFirstOrThrow();
  return { rows: await findRuns(db, sql`true`, slice), total };
}

export async function findGateRun(db: Db, id: number): Promise<GateRun | undefined> {
  return (await findRuns(db, sql`id = ${id}`))[0];
}

export async function latestGateRun(db: Db): Promise<GateRun | undefined> {
  return (await findRuns(db, sql`true`))[0];
}

/** The latest run that asked an old classifier. A stored report may name Cobbler only among its lists of hosts. */
export async function latestComparison(db: Db): Promise<GateRun | undefined> {
  return (await findRuns(db, sql`report ? 'old_classifier' or report @> '{"sources": [{"name": "Cobbler"}]}'`))[0];
}

/** The latest run that asked PuppetDB which compilers make the catalogs. */
export async function latestCompilerSearch(db: Db): Promise<GateRun | undefined> {
  return (await findRuns(db, sql`report -> 'cutover' ? 'other_compilers'`))[0];
}

export async function latestClosedAfter(db: Db, id: number): Promise<GateRun | undefined> {
  return (await findRuns(db, sql`id > ${id} and report @> '{"open": false}'`))[0];
}

/** With its first examples. `place` counts from 1 within the group. */
export type PlacedCause = Cause & { group: CauseGroup; place: number };

function causesOf(id: number): RawBuilder<unknown> {
  return sql`encapi_internal.gate_results as run
    join unnest(${GROUPS}::text[]) with ordinality as groups ("group", rank) on run.id = ${id},
    jsonb_array_elements(run.report -> "group") with ordinality as causes (item, place)`;
}

export function gateCauses(
  db: Db,
  id: number,
  only: { inCatalog?: boolean; group?: CauseGroup; place?: number },
  slice: Slice,
): Promise<Excerpt<PlacedCause>> {
  const query = sql<PlacedCause>`
    select "group", rank, place, item ->> 'cause' as cause, item -> 'hosts' as hosts, item -> 'in_catalog' as in_catalog,
      item ->> 'remedy' as remedy,
      jsonb_path_query_array(item, ${`$.examples[0 to ${EXAMPLES - 1}]`}::jsonpath) as examples
    from ${causesOf(id)}
    where (not ${only.inCatalog ?? false} or item @> '{"in_catalog": true}')
      and "group" = coalesce(${only.group ?? null}, "group") and place = coalesce(${only.place ?? null}, place)`;
  return readExcerpt(db, query, sql`rank, place`, slice);
}

export interface GateHost {
  host: string;
  lines: string[];
}

function failingOf(id: number): RawBuilder<GateHost> {
  return sql`select host, causes as lines from encapi_internal.gate_results as run,
    jsonb_to_recordset(run.report -> 'failing') as failing (host text, causes jsonb) where run.id = ${id}`;
}

/** Each with its causes. */
export function failingHosts(db: Db, id: number, slice: Slice): Promise<Excerpt<GateHost>> {
  return readExcerpt(db, failingOf(id), sql`host collate "C"`, slice);
}

/** Each with its detail. Of an abridged report, the list of failing hosts gives those that are no examples. */
export function hostsOfCause(db: Db, id: number, cause: PlacedCause, slice: Slice): Promise<Excerpt<GateHost>> {
  const query = sql<GateHost>`
    with examples as (
      select host, jsonb_build_array(detail) as lines from encapi_internal.gate_results as run,
        jsonb_to_recordset(run.report #> ${[cause.group, String(cause.place - 1), 'examples']}::text[])
          as examples (host text, detail text)
      where run.id = ${id})
    select * from examples
    union all
    select host, '[]' from (${failingOf(id)}) as failing
    where ${CLOSING_GROUPS.includes(cause.group)} and (select count(*) from examples) < ${cause.hosts}
      and lines ? ${cause.cause} and host not in (select host from examples)`;
  return readExcerpt(db, query, sql`host collate "C"`, slice);
}

/** Without the actor, which only the audit schema shows. */
const SHOWN = ['id', 'at', 'report'] as const;

export function storeGateResult(db: Db, actor: string, report: GateReport): Promise<GateResult> {
  return db
    .insertInto('encapi_internal.gate_results')
    .values({ actor, report })
    .returning(SHOWN)
    .executeTakeFirstOrThrow();
}

export function latestGateResult(db: Db): Promise<GateResult | undefined> {
  return db.selectFrom('encapi_internal.gate_results').select(SHOWN).orderBy('id', 'desc').limit(1).executeTakeFirst();
}
