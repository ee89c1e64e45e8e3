import { sql } from 'kysely';
import type { Db } from './tables.ts';

/** By the database's clock, so that all replicas agree. */
export async function timeFromNow(db: Db, milliseconds: number): Promise<string> {
  const later = sql<string>`date_trunc('milliseconds', clock_timestamp() + make_interval(secs => ${milliseconds / 1000}))`;
  return (await db.selectNoFrom(later.as('later')).executeTakeFirstOrThrow()).later;
}

/** The microseconds since 1970, as digits. */
export const MICROSECONDS_NOW = sql<string>`(extract(epoch from clock_timestamp()) * 1000000)::bigint::text`;

export async function microsecondsNow(db: Db): Promise<string> {
  return (await db.selectNoFrom(MICROSECONDS_NOW.as('now')).executeTakeFirstOrThrow()).now;
}
