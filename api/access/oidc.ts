import type { FastifyBaseLogger } from 'fastify';
import { createRemoteJWKSet, errors, type JWTVerifyGetKey, jwtVerify } from 'jose';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { withoutTrailingSlash } from '../../core/text/urls.ts';
import { fetchText } from '../../io/http.ts';
import type { Caller } from './permissions.ts';
import { type SubjectRule, scopeOfSubject } from './subjects.ts';

export interface OidcSettings {
  issuer: string;
  audience: string;
  testingAudience: string;
  subjects: SubjectRule[];
}

const TIMEOUT_MS = 10_000;
const CLOCK_SKEW_SECONDS = 60;
const RETRY_AFTER_MS = 15_000;
/** How soon a token with an unknown key may cause another fetch. It is short, so that a rotation locks nobody out. */
const KEY_REFETCH_MS = 1000;

async function discoverKeys(issuer: string): Promise<JWTVerifyGetKey> {
  const url = `${withoutTrailingSlash(issuer)}/.well-known/openid-configuration`;
  const { ok, status, text } = await fetchText(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (!ok) throw new Error(`discovery answered HTTP ${status}`);
  const document = JSON.parse(text) as { issuer?: string; jwks_uri: string };
  if (document.issuer !== issuer) throw new Error(`discovery names the issuer ${document.issuer}`);
  return createRemoteJWKSet(new URL(document.jwks_uri), {
    timeoutDuration: TIMEOUT_MS,
    cooldownDuration: KEY_REFETCH_MS,
  });
}

/** Whether the error means an invalid token, rather than a failure to fetch the issuer's keys. */
function isTokenProblem(error: unknown): boolean {
  const issuerProblems = [errors.JOSEError.code, errors.JWKSTimeout.code, errors.JWKSInvalid.code];
  return error instanceof errors.JOSEError && !issuerProblems.includes(error.code);
}

/** Verifies JWTs. Discovery waits for the first one, so that the server starts while the issuer is down. */
export class OidcVerifier {
  private keys: Promise<JWTVerifyGetKey> | undefined;

  constructor(
    private readonly settings: OidcSettings,
    private readonly log: FastifyBaseLogger,
  ) {}

  async verify(token: string): Promise<Caller | undefined> {
    const { issuer, audience, testingAudience, subjects } = this.settings;
    try {
      const { payload } = await jwtVerify(token, await this.discover(), {
        issuer,
        audience: [audience, testingAudience],
        requiredClaims: ['exp'],
        clockTolerance: CLOCK_SKEW_SECONDS,
      });
      const subject = typeof payload.sub === 'string' ? payload.sub : '';
      const ofAudience = [payload.aud].flat().includes(audience) ? 'full' : 'testing';
      const scope = scopeOfSubject(subjects, subject, ofAudience);
      if (scope) return { actor: subject, via: 'jwt', scope };
      this.log.warn({ subject, audience: payload.aud }, 'ENCAPI_OIDC_SUBJECTS does not admit this JWT');
      return undefined;
    } catch (cause) {
      if (isTokenProblem(cause)) return undefined;
      throw new EncapiError('unavailable', 'token issuer unavailable', [], { cause });
    }
  }

  private discover(): Promise<JWTVerifyGetKey> {
    this.keys ??= discoverKeys(this.settings.issuer).catch((error) => {
      setTimeout(() => {
        this.keys = undefined;
      }, RETRY_AFTER_MS).unref();
      throw error;
    });
    return this.keys;
  }
}
