import { type RawBuilder, sql } from 'kysely';
import { type Excerpt, readExcerpt, type Slice } from './excerpts.ts';
import { nameFits } from './names.ts';
import { isWithin } from './periods.ts';
import type { Db, LookupResult } from './tables.ts';

/** Anyone can make up names. It holds for admitted hosts and failed lookups too. */
export const KEPT_UNKNOWN_HOSTS = 10_000;

export interface Sighting {
  certname: string;
  /** In milliseconds since 1970. */
  at: number;
  compiler: string | undefined;
}

/**
 * While a gate has Puppet Servers compile, a compiler's lookup is no sign of a Puppet run, and is stored without the compiler.
 * If that gate has a full token, the lookups of nodes are left out altogether.
 */
export async function storeLookups(db: Db, result: LookupResult, sightings: Sighting[]): Promise<void> {
  // Sorted, so that two replicas lock the rows in the same order.
  await sql`insert into encapi_internal.lookups as l
      (result, certname, first_at, last_at, compiler, compiler_first_at, compiler_last_at)
    select ${result}, certname, at, at, compiler, compiler_at, compiler_at
    from (
      select certname, to_timestamp(at / 1000) as at,
        case when not ${isWithin('gate', sql`to_timestamp(at / 1000)`)} then compiler end as compiler
      from jsonb_to_recordset(${JSON.stringify(sightings)}::jsonb) as sighting (certname text, at float8, compiler text)
    ) as asked, lateral (select case when compiler is not null then at end as compiler_at) as named
    where ${result !== 'known'} or not ${isWithin('full_gate', sql`at`)}
    order by certname collate "C"
    on conflict (result, certname) do update set last_at = greatest(l.last_at, excluded.last_at),
      compiler = coalesce(excluded.compiler, l.compiler),
      compiler_first_at = coalesce(l.compiler_first_at, excluded.compiler_first_at),
      compiler_last_at = greatest(l.compiler_last_at, excluded.compiler_last_at)`.execute(db);
  if (result !== 'known' && result !== 'fallback')
    await sql`delete from encapi_internal.lookups where result = ${result} and certname in (
    select certname from encapi_internal.lookups where result = ${result}
    order by last_at desc offset ${KEPT_UNKNOWN_HOSTS})`.execute(db);
}

/** The hosts whose lookups did not get the plain answer of a node, by what they got. */
export type HostList = Exclude<LookupResult, 'known'>;

export interface AskingHost {
  certname: string;
  first_asked: string;
  last_asked: string;
  /** The group that admits it. */
  group_name?: string;
  has_failed: boolean;
}

/** Each host's last lookup, if that failed. */
const FAILED = sql`(
  select certname, first_at as first_asked, last_at as last_asked from encapi_internal.lookups as failed
  where result = 'failed' and not exists (select from encapi_internal.lookups
    where result in ('known', 'unknown', 'fallback', 'admitted') and certname = failed.certname and last_at > failed.last_at))`;

const LISTS: Record<HostList, RawBuilder<unknown>> = {
  unknown: sql`audit.unknown_hosts`,
  fallback: sql`audit.fallback_hosts`,
  admitted: sql`audit.admitted_hosts`,
  failed: FAILED,
};

/** The latest first. */
export async function askingHosts(
  db: Db,
  list: HostList,
  { today = false, name }: { today?: boolean; name?: string },
  slice: Slice,
): Promise<Excerpt<AskingHost>> {
  const query = sql<AskingHost>`
    select *, certname in (select certname from ${FAILED} as failures) as has_failed from ${LISTS[list]} as hosts
    where (not ${today} or last_asked > now() - interval '1 day') and ${nameFits('certname', name)}`;
  return readExcerpt(db, query, sql`last_asked desc, certname`, slice);
}

export interface HostLookups {
  result: LookupResult;
  first_at: string;
  last_at: string;
  /** The last compiler among those who asked. */
  compiler: string | null;
}

/** How the lookups of one host have ended, the latest first. */
export async function lookupsOf(db: Db, certname: string): Promise<HostLookups[]> {
  const { rows } = await sql<HostLookups>`
    select result, first_at, last_at, compiler from encapi_internal.lookups
    where result in ('known', 'unknown', 'fallback', 'admitted', 'failed') and certname = ${certname}
    order by last_at desc, result = 'failed' desc`.execute(db);
  return rows;
}

export async function lastFallbackLookup(db: Db): Promise<string | null> {
  const { rows } = await sql<{ at: string | null }>`
    select max(last_at) as at from encapi_internal.lookups where result = 'fallback'`.execute(db);
  return rows[0]?.at ?? null;
}
