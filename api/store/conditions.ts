import { type RawBuilder, sql } from 'kysely';
import type { AdditiveMigration } from '../../migrations/index.ts';
import type { Db } from './tables.ts';

// Asks the database questions of yes or no.

/** `condition` is an expression, or a query for one value. Null counts as false. */
export async function holds(db: Db, condition: RawBuilder<unknown>): Promise<boolean> {
  return (await sql<{ holds: boolean }>`select (${condition}) as holds`.execute(db)).rows[0]?.holds === true;
}

export function isApplied(db: Db, migration: AdditiveMigration): Promise<boolean> {
  return holds(db, sql.raw(migration.isApplied));
}
