import { type RawBuilder, sql } from 'kysely';
import { type Excerpt, readExcerpt, type Slice } from './excerpts.ts';
import { nameFits } from './names.ts';
import { BREAK_SECONDS } from './periods.ts';
import type { Db, LookupResult } from './tables.ts';

/** Anyone can make up names. It holds for admitted hosts and failed lookups too. */
export const KEPT_UNKNOWN_HOSTS = 10_000;

/**
 * Stores when each certname asked, in milliseconds since 1970. While a gate has Puppet Servers compile, a node's lookup
 * is no sign that the node runs Puppet, and is left out. Resolves with whether anything was stored.
 */
export async function storeLookups(db: Db, result: LookupResult, asked: [string, number][]): Promise<boolean> {
  // Sorted, so that two replicas lock the rows in the same order.
  const { numAffectedRows } = await sql`insert into encapi_internal.lookups as l (result, certname, first_at, last_at)
    select ${result}, certname, at, at
    from (
      select entry ->> 0 as certname, to_timestamp((entry -> 1)::float8 / 1000) as at
      from jsonb_array_elements(${JSON.stringify(asked)}::jsonb) as entry
    ) as asked
    where ${result !== 'known'} or not exists (select from encapi_internal.periods
      where name = 'gate' and at between since and until + make_interval(secs => ${BREAK_SECONDS.gate}))
    order by certname collate "C"
    on conflict (result, certname) do update set last_at = greatest(l.last_at, excluded.last_at)`.execute(db);
  if (result !== 'known' && result !== 'fallback')
    await sql`delete from encapi_internal.lookups where result = ${result} and certname in (
    select certname from encapi_internal.lookups where result = ${result}
    order by last_at desc offset ${KEPT_UNKNOWN_HOSTS})`.execute(db);
  return Boolean(numAffectedRows);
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
}

/** How the lookups of one host have ended, the latest first. */
export async function lookupsOf(db: Db, certname: string): Promise<HostLookups[]> {
  const { rows } = await sql<HostLookups>`
    select result, first_at, last_at from encapi_internal.lookups
    where result in ('known', 'unknown', 'fallback', 'admitted', 'failed') and certname = ${certname}
    order by last_at desc, result = 'failed' desc`.execute(db);
  return rows;
}

export async function lastFallbackLookup(db: Db): Promise<string | null> {
  const { rows } = await sql<{ at: string | null }>`
    select max(last_at) as at from encapi_internal.lookups where result = 'fallback'`.execute(db);
  return rows[0]?.at ?? null;
}
