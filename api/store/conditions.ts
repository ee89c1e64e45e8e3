import { type RawBuilder, sql } from 'kysely';
import type { Db } from './tables.ts';

/** `condition` is an expression, or a query for one value. Null counts as false. */
export async function holds(db: Db, condition: RawBuilder<unknown>): Promise<boolean> {
  return (await sql<{ holds: boolean }>`select (${condition}) as holds`.execute(db)).rows[0]?.holds === true;
}
