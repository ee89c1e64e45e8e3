import { EncapiError } from '../../core/errors/encapi-error.ts';
import { Problems } from '../../core/errors/problem.ts';
import type { NewToken, TokenBody, TokenView } from '../../core/schemas/access.ts';
import { quote } from '../../core/text/display.ts';
import { parseDuration } from '../../core/validate/duration.ts';
import { TOKEN_PREFIX, WRITE_TOKEN_ACTOR } from '../access/authenticator.ts';
import { scopeProblem } from '../access/permissions.ts';
import { hashSecret, newSecret } from '../access/secrets.ts';
import { timeFromNow } from '../store/clock.ts';
import { lostRows } from '../store/retained.ts';
import type { Db } from '../store/tables.ts';
import { insertToken, markRevoked, storeRevocations } from '../store/tokens.ts';
import { refuseProblems } from './records.ts';

export async function createToken(tx: Db, { name, scope, expires_in }: TokenBody): Promise<NewToken> {
  const problems = new Problems();
  if (!/^\w[\w.@-]{0,99}$/.test(name)) problems.error(['name'], 'use up to 100 letters, digits and . _ @ -');
  if (name === WRITE_TOKEN_ACTOR || name === 'encapi') problems.error(['name'], 'the history uses this name itself');
  problems.error(['scope'], scopeProblem(scope));
  refuseProblems(problems);
  const token = newSecret(TOKEN_PREFIX);
  const expires_at = typeof expires_in === 'string' ? await timeFromNow(tx, parseDuration(expires_in)) : null;
  const created = await insertToken(tx, { name, scope, secret_hash: hashSecret(token), expires_at });
  if (created) return { ...created, token };
  const message = `the token name ${quote(name)} is taken; names are never reused, since the history shows them`;
  throw new EncapiError('conflict', message);
}

/** A token that the database has lost is still accepted for lookups, so it can be revoked too. */
export async function revokeToken(tx: Db, name: string): Promise<TokenView> {
  await storeRevocations(
    tx,
    (await lostRows(tx, 'token', [name])).map(({ record }) => record),
  );
  return markRevoked(tx, name);
}
