import type { FastifyBaseLogger } from 'fastify';
import { LRUCache } from 'lru-cache';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { NEVER_HELD_A_NODE } from '../replica/classifier.ts';
import type { Follower } from '../replica/follower.ts';
import { type ClientCertificate, whyNoCompiler } from './compilers.ts';
import { type OidcSettings, OidcVerifier } from './oidc.ts';
import { type Access, type Caller, isOpen, isWrite, permits, WHO_MAY } from './permissions.ts';
import { RateLimit } from './rate-limit.ts';
import { hashSecret, sameHash } from './secrets.ts';

// Finds out who calls, by the write token, a named token, a JWT or a certificate, and whether they may call a route.

export const TOKEN_PREFIX = 'encapi_';
export const WRITE_TOKEN_ACTOR = 'write-token';

const FAILURES_A_MINUTE = 20;
/** The limit for an address that has used the write token. It may be that of a proxy, so it has a limit too. */
const KNOWN_FAILURES_A_MINUTE = 100;
/** A write token of this length is taken to be out of reach of guessing. */
const LONG_TOKEN = 32;

export interface AccessRequest {
  access: Access;
  /** The stack that the request names. */
  stack?: string;
  /** Whether the route answers from memory, as lookups do. */
  inMemory?: boolean;
  /** It counts only in a request that has no token. */
  certificate?: ClientCertificate;
}

export interface AccessSettings {
  writeToken: string | undefined;
  oidc: OidcSettings | undefined;
  compilers: ReadonlySet<string>;
  maxStaleMs: number;
}

export class Authenticator {
  private readonly maxStaleMs: number;
  private readonly follower: Follower;
  private readonly writeTokenHash: string | undefined;
  private readonly oidc: OidcVerifier | undefined;
  private readonly compilers: ReadonlySet<string>;
  private readonly failures = new RateLimit(FAILURES_A_MINUTE);
  private readonly knownFailures = new RateLimit(KNOWN_FAILURES_A_MINUTE);
  private readonly writeTokenAddresses = new LRUCache<string, true>({ max: 10_000 });
  /** The hashes of the named tokens that lookups have brought. Hashing would take a tenth of each lookup's time. */
  private readonly hashes = new Map<string, string>();

  constructor(settings: AccessSettings, follower: Follower, log: FastifyBaseLogger) {
    this.maxStaleMs = settings.maxStaleMs;
    this.follower = follower;
    this.compilers = settings.compilers;
    this.writeTokenHash = settings.writeToken && hashSecret(settings.writeToken);
    this.oidc = settings.oidc && new OidcVerifier(settings.oidc, log);
  }

  /** Returns the caller if its token or its certificate allows `access`, and throws otherwise. */
  async authorize(
    token: string | undefined,
    address: string,
    { access, stack, inMemory, certificate }: AccessRequest,
  ): Promise<Caller> {
    if (isWrite(access) && !this.writeTokenHash && !this.oidc && this.follower.records.tokens.size === 0) {
      const message = 'writes disabled: neither ENCAPI_WRITE_TOKEN nor ENCAPI_OIDC_ISSUER set';
      throw new EncapiError('writes_disabled', message);
    }
    const caller =
      !token && certificate
        ? this.byCertificate(certificate)
        : await this.recognize(token, address, (isOpen(access) || access === 'facts') && inMemory);
    if (!caller && access === 'facts')
      throw new EncapiError('unauthorized', `invalid or missing token; sending facts needs ${WHO_MAY.facts}`);
    if (!caller)
      throw new EncapiError('unauthorized', `invalid or missing ${isWrite(access) ? 'write token' : 'token'}`);
    if (permits(caller, access, stack)) return caller;
    const message =
      caller.via === 'jwt' && caller.scope === 'testing'
        ? 'token audience not permitted on this route'
        : `token scope ${caller.scope} not permitted on this route, which needs ${WHO_MAY[access]}`;
    throw new EncapiError('forbidden', message);
  }

  /** Whether memory alone shows that a lookup is allowed. If it does not, `authorize` decides. */
  allowsLookupAtOnce(
    token: string | undefined,
    certificate: ClientCertificate | undefined,
    access: 'lookup' | 'facts',
  ): boolean {
    if (!token) return certificate !== undefined && whyNoCompiler(certificate, this.compilers) === undefined;
    const known = this.hashes.get(token);
    const hash = known ?? hashSecret(token);
    const caller = this.byNamedToken(hash, false);
    if (caller && !known) this.hashes.set(token, hash);
    return caller !== undefined && permits(caller, access);
  }

  /**
   * Many clients can share an address, so one that keeps failing must not lock the others out. Named tokens
   * and JWTs cannot be guessed and always pass. So does a long write token. A short one passes only
   * within the limit, which is higher for an address that has used it before.
   */
  async recognize(token: string | undefined, address: string, forLookup = false): Promise<Caller | undefined> {
    if (!token) return undefined;
    const hash = hashSecret(token);
    const known = this.byNamedToken(hash, forLookup);
    if (known) return known;
    // The attempt is counted before any await, so that neither a burst nor an outage lets more guesses through.
    const limited = !this.failures.take(address);
    const withinKnownLimit = this.writeTokenAddresses.has(address) && this.knownFailures.take(address);
    const mayBeWriteToken = !limited || withinKnownLimit || token.length >= LONG_TOKEN;
    const caller =
      (mayBeWriteToken ? this.byWriteToken(hash, address) : undefined) ??
      (await this.byIssuerOrDatabase(token, limited, forLookup));
    if (caller && !limited) this.failures.giveBack(address);
    if (caller && withinKnownLimit) this.knownFailures.giveBack(address);
    if (caller || !limited) return caller;
    throw new EncapiError('rate_limited', 'too many failed attempts; try again in a minute');
  }

  private byCertificate(certificate: ClientCertificate): Caller {
    const reason = whyNoCompiler(certificate, this.compilers);
    if (reason) throw new EncapiError('unauthorized', `missing token, and ${reason}`);
    return { actor: certificate.certname, via: 'certificate', scope: 'compiler' };
  }

  private byWriteToken(hash: string, address: string): Caller | undefined {
    if (!this.writeTokenHash || !sameHash(hash, this.writeTokenHash)) return undefined;
    this.writeTokenAddresses.set(address, true);
    return { actor: WRITE_TOKEN_ACTOR, via: 'token', scope: 'full' };
  }

  /** Like a retained node, a token that the database has lost lasts until ENCAPI_MAX_STALE, but only for lookups. */
  private byNamedToken(hash: string, forLookup: boolean): Caller | undefined {
    const { tokens, retainedTokens } = this.follower.records;
    const retained = forLookup ? retainedTokens.get(hash) : undefined;
    const token =
      tokens.get(hash) ?? (retained && Date.now() - retained.confirmedAt < this.maxStaleMs ? retained : undefined);
    return token && Date.now() < token.valid_until
      ? { actor: token.name, via: 'token', scope: token.scope }
      : undefined;
  }

  private async byIssuerOrDatabase(token: string, limited: boolean, forLookup: boolean): Promise<Caller | undefined> {
    if (!token.startsWith(TOKEN_PREFIX)) return this.oidc?.verify(token);
    const hash = hashSecret(token);
    const { records } = this.follower;
    if (limited || records.tokens.has(hash)) return undefined;
    // Another replica may have made the token a moment ago.
    await this.follower.confirm();
    const caller = this.byNamedToken(hash, forLookup);
    // A 401 would keep encapi-enc from its cache, and the database may have been replaced by an empty one.
    if (!caller && forLookup && !records.hasHeldNodes) {
      throw new EncapiError('unavailable', `the token is unknown, but ${NEVER_HELD_A_NODE}`);
    }
    return caller;
  }
}
