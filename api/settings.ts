import { join } from 'node:path';
import { messageOf } from '../core/errors/message.ts';
import { quote } from '../core/text/display.ts';
import { isHttpUrl } from '../core/text/urls.ts';
import { parseDuration } from '../core/validate/duration.ts';
import type { Variables } from '../io/variables.ts';
import { COBBLER_SCRIPTS } from '../sources/source.ts';
import type { AccessSettings } from './access/authenticator.ts';
import { parseCompilers } from './access/compilers.ts';
import { parseSubjects } from './access/subjects.ts';
import type { TlsSettings } from './access/tls-files.ts';
import { dataFolder } from './private-postgres/private-database.ts';
import type { LookupSettings } from './replica/classifier.ts';
import type { SnapshotSettings } from './replica/snapshot.ts';
import { completeDatabaseUrl, isLocal, SSL_MODES } from './store/database-url.ts';

/** Each variable with its default and its meaning. docs/reference.md is generated from this. */
export const SERVER_VARIABLES = {
  DATABASE_URL: [
    '',
    'A `postgres://` URL, as psql takes it. It wins over the `DB*` variables. With none of them set, a private cluster runs',
  ],
  DBHOST: ['localhost', 'Postgres host, or the folder of its socket'],
  DBPORT: ['5432', 'Postgres port'],
  DBUSER: ['encapi', 'Postgres role'],
  DBPASS: ['encapi', 'Its password'],
  DBNAME: ['encapi', 'Postgres database'],
  DBSSL: [
    '',
    "psql's `sslmode`: `disable`, `allow`, `prefer`, `require`, `verify-ca` or `verify-full`. Default: `disable` for loopback, and `PGSSLMODE` or `verify-full` for another host",
  ],
  LISTEN_ADDR: [':8000', '`host:port`. With a private cluster the default is `127.0.0.1:8000`'],
  ENCAPI_TLS_CERT: [
    '',
    "A PEM file with the server's certificate and its chain. With it, the server speaks only HTTPS",
  ],
  ENCAPI_TLS_KEY: ['', 'A PEM file with its key'],
  ENCAPI_TLS_CLIENT_CA: ['', "The CA of the compilers' certificates: Puppet's `certs/ca.pem`"],
  ENCAPI_TLS_CLIENT_CRL: [
    '',
    "That CA's revocation lists. Default: `crl.pem` in the folder above the CA's, where Puppet keeps it",
  ],
  ENCAPI_COMPILERS: ['', 'Certnames, separated by commas, whose client certificate counts as a `compiler` token'],
  ENCAPI_WRITE_TOKEN: ['', 'The static token, with full scope'],
  ENCAPI_REQUIRE_READ_TOKEN: ['false', 'Lookups and all other reads need a token'],
  ENCAPI_OIDC_ISSUER: ['', 'Accept JWTs from this issuer. It needs `ENCAPI_OIDC_SUBJECTS`'],
  ENCAPI_OIDC_AUDIENCE: ['encapi', 'The audience that gives full scope'],
  ENCAPI_OIDC_TESTING_AUDIENCE: ['encapi-testing', 'The audience that gives testing scope'],
  ENCAPI_OIDC_SUBJECTS: [
    '',
    'The subjects whose JWTs are accepted: patterns, separated by commas, each with an optional `=SCOPE`',
  ],
  ENCAPI_DISTRO_API_URL: ['', 'Every lookup gets the lowest layer of its parameters from `<url>/<certname>`'],
  ENCAPI_FALLBACK_URL: [
    '',
    "The old classifier, which answers for nodes that encapi does not know. It must have Cobbler's route",
  ],
  ENCAPI_FALLBACK_SCRIPT: ['reshape', "What today's script does with its answers: `reshape` or `passthrough`"],
  ENCAPI_CUTOVER_DONE: ['false', "The old classifier is switched off, so the console leads with the estate's health"],
  ENCAPI_MAX_STALE: ['24h', 'How long known nodes are served without the database. `0` turns that off'],
  ENCAPI_SNAPSHOT_DIR: [
    '',
    "The folder of the replica's snapshot. Default: one for each database, under `ENCAPI_DATA_DIR`",
  ],
  ENCAPI_TRUST_PROXY: ['', 'Addresses or ranges, separated by commas, whose `X-Forwarded-*` headers are believed'],
  ENCAPI_LOG_LEVEL: ['info', '`debug`, `info`, `warn`, `error` or `silent`'],
  ENCAPI_DATA_DIR: [
    '',
    'Snapshots, and the private cluster with its token. Default: `~/.local/state/encapi`; for root, `/var/lib/encapi`',
  ],
  ENCAPI_PG_BIN: ['', 'The folder of `initdb` and `pg_ctl`, if they are not on PATH or in a usual place'],
} as const satisfies Record<string, [string, string]>;

type Variable = keyof typeof SERVER_VARIABLES;

export interface Settings extends AccessSettings, LookupSettings, SnapshotSettings {
  /** No host means every address, IPv4 and IPv6. */
  tls: TlsSettings | undefined;
  requireReadToken: boolean;
  cutoverDone: boolean;
  trustProxy: string | false;
  logLevel: string;
  /** About settings that work, but may be less safe than they look. */
  warnings: string[];
}

const DATABASE_VARIABLES = ['DATABASE_URL', 'DBHOST', 'DBPORT', 'DBUSER', 'DBPASS', 'DBNAME', 'DBSSL'] as const;

/** Variables that make no sense without another, and why. */
const NEEDS: [given: Variable, needed: Variable, reason: string][] = [
  ['ENCAPI_TLS_CERT', 'ENCAPI_TLS_KEY', 'HTTPS needs the key of the certificate'],
  ['ENCAPI_TLS_KEY', 'ENCAPI_TLS_CERT', 'HTTPS needs the certificate of the key'],
  ['ENCAPI_TLS_CLIENT_CA', 'ENCAPI_TLS_CERT', 'the server sees client certificates only if it speaks HTTPS itself'],
  ['ENCAPI_TLS_CLIENT_CA', 'ENCAPI_COMPILERS', 'only the certificates of the listed certnames count'],
  ['ENCAPI_TLS_CLIENT_CRL', 'ENCAPI_TLS_CLIENT_CA', 'a CRL belongs to a CA'],
  ['ENCAPI_COMPILERS', 'ENCAPI_TLS_CLIENT_CA', "their certificates are verified against Puppet's certs/ca.pem"],
];

export function namesDatabase(env: Variables): boolean {
  return DATABASE_VARIABLES.some((name) => env[name]);
}

function oneOf<Word extends string>(...words: Word[]): (text: string) => Word {
  return (text) => {
    const word = words.find((each) => each === text.toLowerCase());
    if (word) return word;
    throw new Error(`${quote(text)} is not one of ${words.join(', ')}`);
  };
}

function flag(text: string): boolean {
  return ['true', '1'].includes(oneOf('true', 'false', '1', '0')(text));
}

function port(text: string): number {
  if (/^\d{1,5}$/.test(text) && Number(text) <= 65_535) return Number(text);
  throw new Error(`${quote(text)} is not a port`);
}

function listenAddress(text: string): Settings['listen'] {
  const [, bracketed, host, digits] = text.match(/^(?:\[(.+)\]|([^:]*)):(\d+)$/) ?? [];
  if (!digits) throw new Error(`${quote(text)} is not host:port, such as :8000, 127.0.0.1:8000 or [::1]:8000`);
  return { host: bracketed ?? (host || undefined), port: port(digits) };
}

function httpUrl(text: string): string | undefined {
  if (text === '' || isHttpUrl(text)) return text || undefined;
  throw new Error('must start with http:// or https://');
}

function tlsSettings(text: (name: Variable) => string): TlsSettings | undefined {
  if (!text('ENCAPI_TLS_CERT')) return undefined;
  const caFile = text('ENCAPI_TLS_CLIENT_CA');
  const crlFile = text('ENCAPI_TLS_CLIENT_CRL') || join(caFile, '../../crl.pem');
  return {
    certFile: text('ENCAPI_TLS_CERT'),
    keyFile: text('ENCAPI_TLS_KEY'),
    clients: caFile ? { caFile, crlFile } : undefined,
  };
}

/** An empty variable counts as unset. Throws one error that names every bad one. */
export function readSettings(env: Variables): Settings {
  const problems: string[] = [];
  const text = (name: Variable): string => env[name] || SERVER_VARIABLES[name][0];
  const attempt = <Value>(name: string, read: () => Value): Value | undefined => {
    try {
      return read();
    } catch (error) {
      problems.push(`${name}: ${messageOf(error)}`);
      return undefined;
    }
  };
  const read = <Value>(name: Variable, parse: (text: string) => Value): Value =>
    attempt(name, () => parse(text(name))) ?? parse(SERVER_VARIABLES[name][0]);
  const fromParts = (): string => {
    const [user, password, name] = [text('DBUSER'), text('DBPASS'), text('DBNAME')].map(encodeURIComponent);
    const query = new URLSearchParams({
      host: text('DBHOST'),
      port: String(read('DBPORT', port)),
    });
    const localMode = text('DBHOST').split(',').every(isLocal) ? 'disable' : undefined;
    const mode = text('DBSSL') ? attempt('DBSSL', () => oneOf(...SSL_MODES)(text('DBSSL'))) : localMode;
    if (mode) query.set('sslmode', mode);
    return `postgres://${user}:${password}@localhost/${name}?${query}`;
  };
  const database = attempt(env.DATABASE_URL ? 'DATABASE_URL' : 'DBSSL', () =>
    completeDatabaseUrl(text('DATABASE_URL') || fromParts(), env),
  );
  const issuer = read('ENCAPI_OIDC_ISSUER', httpUrl);
  const subjects = issuer && attempt('ENCAPI_OIDC_SUBJECTS', () => parseSubjects(text('ENCAPI_OIDC_SUBJECTS')));
  const settings: Settings = {
    databaseUrl: database?.url ?? '',
    listen: read('LISTEN_ADDR', listenAddress),
    tls: tlsSettings(text),
    compilers: read('ENCAPI_COMPILERS', parseCompilers),
    writeToken: text('ENCAPI_WRITE_TOKEN') || undefined,
    requireReadToken: read('ENCAPI_REQUIRE_READ_TOKEN', flag),
    cutoverDone: read('ENCAPI_CUTOVER_DONE', flag),
    oidc:
      issuer && subjects
        ? {
            issuer,
            audience: text('ENCAPI_OIDC_AUDIENCE'),
            testingAudience: text('ENCAPI_OIDC_TESTING_AUDIENCE'),
            subjects,
          }
        : undefined,
    distroApiUrl: read('ENCAPI_DISTRO_API_URL', httpUrl),
    fallbackUrl: read('ENCAPI_FALLBACK_URL', httpUrl),
    fallbackScript: read('ENCAPI_FALLBACK_SCRIPT', oneOf(...COBBLER_SCRIPTS)),
    maxStaleMs: read('ENCAPI_MAX_STALE', (duration) => (duration === '0' ? 0 : parseDuration(duration))),
    snapshotDir: text('ENCAPI_SNAPSHOT_DIR') || undefined,
    dataDir: dataFolder(env),
    trustProxy: text('ENCAPI_TRUST_PROXY') || false,
    logLevel: read('ENCAPI_LOG_LEVEL', oneOf('debug', 'info', 'warn', 'error', 'silent')),
    warnings: database?.warnings ?? [],
  };
  for (const [given, needed, reason] of NEEDS) {
    if (text(given) && !text(needed)) problems.push(`${given}: set ${needed} too, since ${reason}`);
  }
  if (problems.length > 0) throw new Error(problems.join('\n'));
  return settings;
}
