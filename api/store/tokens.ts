import { type Insertable, sql } from 'kysely';
import { notFound } from '../../core/errors/encapi-error.ts';
import type { TokenView } from '../../core/schemas/access.ts';
import type { Db, Tables } from './tables.ts';

const SHOWN = ['name', 'scope', 'created_at', 'expires_at', 'revoked_at'] as const;

/** Nothing if the name is taken. */
export function insertToken(
  tx: Db,
  token: Insertable<Tables['encapi_internal.tokens']>,
): Promise<TokenView | undefined> {
  return tx
    .insertInto('encapi_internal.tokens')
    .values(token)
    .onConflict((conflict) => conflict.column('name').doNothing())
    .returning(SHOWN)
    .executeTakeFirst();
}

export function listTokens(db: Db): Promise<TokenView[]> {
  return db.selectFrom('encapi_internal.tokens').select(SHOWN).orderBy('name').execute();
}

export function revokeToken(tx: Db, name: string): Promise<TokenView> {
  return tx
    .updateTable('encapi_internal.tokens')
    .set({ revoked_at: sql`coalesce(revoked_at, now())` })
    .where('name', '=', name)
    .returning(SHOWN)
    .executeTakeFirstOrThrow(() => notFound());
}
