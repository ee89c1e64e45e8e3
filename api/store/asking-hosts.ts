import { type RawBuilder, sql } from 'kysely';
import { type Excerpt, readExcerpt, type Slice } from './excerpts.ts';
import { nameFits } from './names.ts';
import type { Db, LookupResult } from './tables.ts';

// Hosts whose lookups did not get the plain answer of a node.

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
