import { type RawBuilder, sql } from 'kysely';
import type { CompilerLookups } from '../../core/schemas/gate.ts';
import { timeFromNow } from './clock.ts';
import { type Excerpt, readExcerpt, type Slice } from './excerpts.ts';
import { BREAK_SECONDS, isWithin, latestPeriod } from './periods.ts';
import type { Db } from './tables.ts';

// Which compilers ask, and for which hosts.

/** Anyone who may look a node up can make up a compiler's name. */
const KEPT_COMPILERS = 1000;

/**
 * Records that these compilers ask now, unless a gate may be having them compile. The time of such a gate is no pause. A
 * compiler that was silent begins anew, and the same pause on the next day is its usual one, as between nightly windows.
 */
export async function storeCompilers(db: Db, names: string[]): Promise<void> {
  await sql`insert into encapi_internal.compilers as c (name, since, last_at, pause_ended_at)
    select name, now(), now(), now() from unnest(${names}::text[]) as name where not ${isWithin('gate', sql`now()`)}
    order by name collate "C"
    on conflict (name) do update set (last_at, since, pause, pause_ended_at) = (
      select greatest(c.last_at, now()),
        case when paused > usual_pause + interval '1 hour' then now() else c.since end,
        case when is_longest then least(paused, interval '25 hours') else c.pause end,
        case when is_longest then now() else c.pause_ended_at end
      from (select encapi_internal.usual_pause(c) as usual_pause) as usual,
        lateral (select now() - c.last_at - coalesce((select until - greatest(since, c.last_at)
          from encapi_internal.periods where name = 'gate' and until > c.last_at), '0') as paused) as last,
        lateral (select paused > usual_pause - interval '1 hour' as is_longest) as compared)`.execute(db);
  await sql`delete from encapi_internal.compilers where name in (
    select name from encapi_internal.compilers order by last_at desc offset ${KEPT_COMPILERS})`.execute(db);
}

export interface Compiler {
  name: string;
  asking_since: string;
  last_asked: string;
  is_silent: boolean;
}

export async function allCompilers(db: Db): Promise<Compiler[]> {
  const { rows } = await sql<Compiler>`
    select name, asking_since, last_asked, is_silent from audit.compilers order by name`.execute(db);
  return rows;
}

/** `nodes` counts those for which the compiler was the last to ask. The silent compilers come last. */
export function listCompilers(db: Db, slice: Slice): Promise<Excerpt<Compiler & { nodes: number }>> {
  const query = sql<Compiler & { nodes: number }>`
    select name, asking_since, last_asked, is_silent, coalesce(nodes, 0) as nodes from audit.compilers
    left join (select compiler, count(*) as nodes from audit.last_seen where compiler is not null group by compiler) as asked
      on compiler = name`;
  return readExcerpt(db, query, sql`is_silent, name`, slice);
}

function namesIn(gate: number | undefined, list: 'new_nodes' | 'admitted_hosts'): RawBuilder<unknown> {
  return sql`select jsonb_array_elements_text(report -> ${list}::text) as certname
    from encapi_internal.gate_results where id = ${gate ?? null}`;
}

/** Of the nodes that this run of the gate did not find to be new, the one that a compiler first asked for last. */
export async function lastArrival(
  db: Db,
  gate: number | undefined,
): Promise<{ certname: string; at: string } | undefined> {
  const { rows } = await sql<{ certname: string; at: string }>`
    select certname, compiler_first_asked as at from audit.last_seen
    where compiler is not null and certname not in (${namesIn(gate, 'new_nodes')})
    order by at desc limit 1`.execute(db);
  return rows[0];
}

/** The admitted hosts on the lists of this run of the gate for which no compiler has asked. */
export function unaskedHosts(db: Db, gate: number | undefined, slice: Slice): Promise<Excerpt<{ certname: string }>> {
  const query = sql<{ certname: string }>`
    select certname from (${namesIn(gate, 'admitted_hosts')}) as listed
    where not exists (select from encapi_internal.lookups
      where result in ('known', 'admitted', 'fallback') and certname = listed.certname and compiler is not null)`;
  return readExcerpt(db, query, sql`certname`, slice);
}

/** The admitted hosts that a compiler first asked for after this run of the gate had gathered its hosts. */
export async function admittedSince(db: Db, gate: number, moment: string): Promise<string[]> {
  const { rows } = await sql<{ certname: string }>`
    select certname from encapi_internal.lookups as l
    where result = 'admitted' and compiler_first_at > ${moment} and not exists (select from nodes where certname = l.certname)
      and certname not in (${namesIn(gate, 'admitted_hosts')})
    order by certname`.execute(db);
  return rows.map(({ certname }) => certname);
}

export async function readCompilerLookups(db: Db): Promise<CompilerLookups> {
  const gate = await latestPeriod(db, 'gate');
  const { rows } = await sql<CompilerLookups['hosts'][number]>`
    select certname, max(compiler_last_at) as at, (array_agg(result order by last_at desc))[1] = 'admitted' as admitted
    from encapi_internal.lookups where compiler_last_at > now() - interval '2 days' group by certname`.execute(db);
  const end = gate && new Date(Date.parse(gate.until) + BREAK_SECONDS.gate * 1000).toISOString();
  return {
    at: await timeFromNow(db, 0),
    unrecorded: gate && end ? { since: gate.since, until: end } : undefined,
    hosts: rows,
  };
}
