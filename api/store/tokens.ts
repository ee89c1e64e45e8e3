import { type Insertable, sql } from 'kysely';
import { notFound } from '../../core/errors/encapi-error.ts';
import type { TokenView } from '../../core/schemas/access.ts';
import type { FeedToken } from './feed.ts';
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

/** Revokes these tokens, and adds those that the table lacks, so that it remembers their revocation. */
export async function storeRevocations(tx: Db, tokens: FeedToken[]): Promise<void> {
  if (tokens.length === 0) return;
  await sql`with revoked as (
      select name, secret_hash, scope, coalesce(revoked_at, now()) as revoked_at
      from jsonb_populate_recordset(null::encapi_internal.tokens, ${JSON.stringify(tokens)}::jsonb)),
    known as (
      update encapi_internal.tokens as t set revoked_at = revoked.revoked_at from revoked
      where t.name = revoked.name and t.revoked_at is null)
    insert into encapi_internal.tokens (name, secret_hash, scope, created_at, revoked_at)
    select name, secret_hash, scope, revoked_at, revoked_at from revoked on conflict do nothing`.execute(tx);
}

export function markRevoked(tx: Db, name: string): Promise<TokenView> {
  return tx
    .updateTable('encapi_internal.tokens')
    .set({ revoked_at: sql`coalesce(revoked_at, now())` })
    .where('name', '=', name)
    .returning(SHOWN)
    .executeTakeFirstOrThrow(() => notFound());
}
