import { sql } from 'kysely';
import type { AllowedExtensions } from '../../core/validate/enrollments.ts';
import type { Db, Tables } from './tables.ts';

export interface StoredEnrollment {
  secret_hash: string;
  used_at: string | null;
  /** By the database's clock. */
  expired: boolean;
  /** The pattern of the token that issued it, if that was limited to some stacks. */
  stacks: string | null;
  /** Whether that token has been revoked. */
  revoked: boolean;
  extensions: AllowedExtensions | null;
}

/** It takes the place of any earlier one. */
export async function saveEnrollment(
  tx: Db,
  { certname, ...given }: Omit<Tables['encapi_internal.enrollments'], 'used_at'>,
): Promise<void> {
  const fresh = { ...given, used_at: null };
  await tx
    .insertInto('encapi_internal.enrollments')
    .values({ certname, ...fresh })
    .onConflict((conflict) => conflict.column('certname').doUpdateSet(fresh))
    .execute();
}

export function findEnrollment(db: Db, certname: string): Promise<StoredEnrollment | undefined> {
  return db
    .selectFrom('encapi_internal.enrollments')
    .select([
      'secret_hash',
      'used_at',
      'stacks',
      'extensions',
      sql<boolean>`expires_at <= clock_timestamp()`.as('expired'),
    ])
    .select(
      sql<boolean>`exists (select from encapi_internal.tokens where name = token and revoked_at is not null)`.as(
        'revoked',
      ),
    )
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
