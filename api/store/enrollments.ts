import { sql } from 'kysely';
import type { Db } from './tables.ts';

export interface StoredEnrollment {
  secret_hash: string;
  used_at: string | null;
  /** By the database's clock. */
  expired: boolean;
}

/** It takes the place of any earlier one. */
export async function saveEnrollment(tx: Db, certname: string, secret_hash: string, expires_at: string): Promise<void> {
  const fresh = { secret_hash, expires_at, used_at: null };
  await tx
    .insertInto('encapi_internal.enrollments')
    .values({ certname, ...fresh })
    .onConflict((conflict) => conflict.column('certname').doUpdateSet(fresh))
    .execute();
}

export function findEnrollment(db: Db, certname: string): Promise<StoredEnrollment | undefined> {
  return db
    .selectFrom('encapi_internal.enrollments')
    .select(['secret_hash', 'used_at', sql<boolean>`expires_at <= clock_timestamp()`.as('expired')])
    .where('certname', '=', certname)
    .executeTakeFirst();
}

export async function markEnrollmentUsed(tx: Db, certname: string): Promise<void> {
  await tx
    .updateTable('encapi_internal.enrollments')
    .set({ used_at: sql`now()` })
    .where('certname', '=', certname)
    .execute();
}
