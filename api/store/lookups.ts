import { sql } from 'kysely';
import type { Db, LookupResult } from './tables.ts';

/** Anyone can make up names. It holds for admitted hosts and failed lookups too. */
export const KEPT_UNKNOWN_HOSTS = 10_000;

/** Stores when each certname asked, in milliseconds since 1970. */
export async function storeLookups(db: Db, result: LookupResult, asked: [string, number][]): Promise<void> {
  // Sorted, so that two replicas lock the rows in the same order.
  await sql`insert into encapi_internal.lookups as l (result, certname, first_at, last_at)
    select ${result}, certname, at, at
    from (
      select entry ->> 0 as certname, to_timestamp((entry -> 1)::float8 / 1000) as at
      from jsonb_array_elements(${JSON.stringify(asked)}::jsonb) as entry
    ) as asked order by certname collate "C"
    on conflict (result, certname) do update set last_at = greatest(l.last_at, excluded.last_at)`.execute(db);
  if (result === 'known' || result === 'fallback') return;
  await sql`delete from encapi_internal.lookups where result = ${result} and certname in (
    select certname from encapi_internal.lookups where result = ${result}
    order by last_at desc offset ${KEPT_UNKNOWN_HOSTS})`.execute(db);
}
