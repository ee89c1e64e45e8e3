import { sql } from 'kysely';
import { EncapiError, notFound, refusal } from '../../core/errors/encapi-error.ts';
import { Problems } from '../../core/errors/problem.ts';
import type { NewToken, TokenBody, TokenView } from '../../core/schemas/access.ts';
import { quote } from '../../core/text/display.ts';
import { parseDuration } from '../../core/validate/duration.ts';
import { scopeProblem } from '../access/permissions.ts';
import { hashSecret, newSecret } from '../access/secrets.ts';
import { timeFromNow } from '../store/records.ts';
import type { Db } from '../store/tables.ts';

export const TOKEN_PREFIX = 'encapi_';
export const WRITE_TOKEN_ACTOR = 'write-token';

const SHOWN = ['name', 'scope', 'created_at', 'expires_at', 'revoked_at'] as const;

export async function createToken(tx: Db, { name, scope, expires_in }: TokenBody): Promise<NewToken> {
  const problems = new Problems();
  if (!/^\w[\w.@-]{0,99}$/.test(name)) problems.error(['name'], 'use up to 100 letters, digits and . _ @ -');
  if (name === WRITE_TOKEN_ACTOR || name === 'encapi') problems.error(['name'], 'the history uses this name itself');
  problems.error(['scope'], scopeProblem(scope));
  if (problems.errors.length > 0) throw refusal('invalid', problems.errors);
  const token = newSecret(TOKEN_PREFIX);
  const expires_at = typeof expires_in === 'string' ? await timeFromNow(tx, parseDuration(expires_in)) : null;
  const created = await tx
    .insertInto('encapi_internal.tokens')
    .values({ name, scope, secret_hash: hashSecret(token), expires_at })
    .onConflict((conflict) => conflict.column('name').doNothing())
    .returning(SHOWN)
    .executeTakeFirst();
  if (created) return { ...created, token };
  throw new EncapiError(
    'conflict',
    `the token name ${quote(name)} is taken; names are never reused, since the history shows them`,
  );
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
