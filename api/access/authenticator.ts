import { LRUCache } from 'lru-cache';
import { EncapiError } from '../../core/faults.ts';
import type { Follower } from '../lookup/follower.ts';
import type { Settings } from '../settings.ts';
import { OidcVerifier } from './oidc.ts';
import { type Access, type Caller, isWrite, permits, WHO_MAY } from './permissions.ts';
import { hashSecret, sameHash } from './secrets.ts';
import { Strikes } from './strikes.ts';
import { TOKEN_PREFIX, WRITE_TOKEN_ACTOR } from './tokens.ts';

const FAILURES_A_MINUTE = 20;

export class Authenticator {
  private readonly follower: Follower;
  private readonly writeTokenHash: string | undefined;
  private readonly oidc: OidcVerifier | undefined;
  private readonly failures = new Strikes(FAILURES_A_MINUTE);
  private readonly knowWriteToken = new LRUCache<string, true>({ max: 10_000 });

  constructor(settings: Settings, follower: Follower) {
    this.follower = follower;
    this.writeTokenHash = settings.writeToken && hashSecret(settings.writeToken);
    this.oidc = settings.oidc && new OidcVerifier(settings.oidc);
  }

  /** The caller, if `token` allows `access`. Otherwise it throws. */
  async authorize(token: string | undefined, address: string, access: Access, stack?: string): Promise<Caller> {
    if (isWrite(access) && !this.writeTokenHash && !this.oidc && this.follower.estate.tokens.size === 0) {
      throw new EncapiError(
        'writes_disabled',
        'writes disabled: neither ENCAPI_WRITE_TOKEN nor ENCAPI_OIDC_ISSUER set',
      );
    }
    const caller = await this.recognize(token, address);
    if (!caller)
      throw new EncapiError('unauthorized', `invalid or missing ${isWrite(access) ? 'write token' : 'token'}`);
    if (permits(caller, access, stack)) return caller;
    const message =
      caller.via === 'jwt'
        ? 'token audience not permitted on this route'
        : `token scope ${caller.scope} not permitted on this route, which needs ${WHO_MAY[access]}`;
    throw new EncapiError('forbidden', message);
  }

  /**
   * Many clients can share an address, so one that keeps failing must not lock the others out. Named tokens
   * and JWTs cannot be guessed and always pass. The write token can, so during the limit it only passes from
   * an address that has used it before.
   */
  async recognize(token: string | undefined, address: string): Promise<Caller | undefined> {
    if (!token) return undefined;
    const limited = this.failures.exhausted(address);
    const hash = hashSecret(token);
    if (this.writeTokenHash && sameHash(hash, this.writeTokenHash) && (!limited || this.knowWriteToken.has(address))) {
      this.knowWriteToken.set(address, true);
      return { actor: WRITE_TOKEN_ACTOR, via: 'token', scope: 'full' };
    }
    const caller = token.startsWith(TOKEN_PREFIX) ? await this.named(hash, limited) : await this.oidc?.verify(token);
    if (caller) return caller;
    if (limited) throw new EncapiError('rate_limited', 'too many failed attempts; try again in a minute');
    this.failures.add(address);
    return undefined;
  }

  private async named(hash: string, limited: boolean): Promise<Caller | undefined> {
    // It may have been made on another replica a moment ago.
    if (!this.follower.estate.tokens.has(hash) && !limited) await this.follower.confirm();
    const token = this.follower.estate.tokens.get(hash);
    if (!token || (token.expires_at && Date.parse(token.expires_at) <= Date.now())) return undefined;
    return { actor: token.name, via: 'token', scope: token.scope };
  }
}
