import { quote } from '../../core/text/display.ts';
import type { Variables } from '../../io/variables.ts';

// Reads a connection URL as libpq does. The driver takes one host only, and gives the TLS parameters other meanings.

export const SSL_MODES = ['disable', 'allow', 'prefer', 'require', 'verify-ca', 'verify-full'];

/** The parameters that encapi reads itself, each with the variable that libpq falls back on. */
const OWN_PARAMETERS = {
  sslmode: 'PGSSLMODE',
  sslrootcert: 'PGSSLROOTCERT',
  sslcrl: 'PGSSLCRL',
  sslcert: 'PGSSLCERT',
  sslkey: 'PGSSLKEY',
  sslpassword: '',
  ssl_min_protocol_version: 'PGSSLMINPROTOCOLVERSION',
  ssl_max_protocol_version: 'PGSSLMAXPROTOCOLVERSION',
  channel_binding: 'PGCHANNELBINDING',
  /** Not libpq's: `completeDatabaseUrl` sets it where `verify-full` is to be tried before `sslmode`. */
  verify_first: '',
} as const;

export type TlsParameters = Partial<Record<keyof typeof OWN_PARAMETERS, string>>;

/** Checks that libpq makes and the driver cannot, each with its variable and the values that ask for no check. */
const UNSUPPORTED: Record<string, [variable: string, ...harmless: string[]]> = {
  gssencmode: ['PGGSSENCMODE', 'disable', 'prefer'],
  sslcertmode: ['PGSSLCERTMODE', 'allow'],
  sslcrldir: ['PGSSLCRLDIR'],
  require_auth: ['PGREQUIREAUTH'],
  requirepeer: ['PGREQUIREPEER'],
  service: [''],
};

export interface DatabaseHost {
  /** A name, an address, or the folder of a socket. */
  host: string;
  /** For the driver: this host alone, without TLS parameters. */
  connectionString: string;
}

interface UrlParts {
  credentials: string;
  addresses: string;
  path: string;
  query: URLSearchParams;
}

function split(url: string): UrlParts {
  const [, credentials = '', addresses, path = '', query] =
    url.match(/^postgres(?:ql)?:\/\/([^/?]*@)?([^/?]*)([^?]*)\??(.*)$/s) ?? [];
  if (addresses === undefined) throw new Error('must start with postgres://');
  // Of a parameter that is given twice, the last value counts.
  return { credentials, addresses, path, query: new URLSearchParams(Object.fromEntries(new URLSearchParams(query))) };
}

function hostsAndPorts({ addresses, query }: UrlParts, env: Variables): [host: string, port: string][] {
  const listed = addresses.split(',').map((address) => address.match(/^(?:\[(.*)\]|([^:]*))(?::(.*))?$/) ?? []);
  const inAddresses = {
    host: listed.map(([, bracketed, name = '']) => bracketed ?? decodeURIComponent(name)).join(','),
    port: listed.map(([, , , port = '']) => port).join(','),
  };
  const hosts = (query.get('host') || inAddresses.host || env.PGHOST || '').split(',');
  const ports = (query.get('port') || inAddresses.port || env.PGPORT || '').split(',');
  // The text is not shown: with an unescaped / or ? in it, this is a piece of the password.
  if (ports.some((port) => !/^\d*$/.test(port))) {
    throw new Error('a port is not a number; in a password, write / as %2F and ? as %3F');
  }
  if (ports.length > 1 && ports.length !== hosts.length) throw new Error('give one port, or one for each host');
  return hosts.map((host, index) => [host || 'localhost', (ports[index] ?? ports[0]) || '5432']);
}

/**
 * The mode that `sslmode` has, or stands for. Where the driver alone verifies the server's name because of
 * another parameter, that is kept, although psql would not verify.
 */
function sslMode(query: URLSearchParams, env: Variables): string {
  const [stated, ssl] = [query.get('sslmode'), query.get('ssl')];
  if (stated)
    return stated === 'no-verify' || (stated === 'allow' && query.get('sslrootcert')) ? 'verify-full' : stated;
  const namesFiles = ['sslrootcert', 'sslcert', 'sslkey'].some((name) => query.get(name));
  if (namesFiles || ssl === 'true' || ssl === '1' || query.get('sslnegotiation') === 'direct') return 'verify-full';
  if (ssl) return ssl === 'no-verify' ? 'require' : 'disable';
  if (env.PGSSLMODE) return env.PGSSLMODE === 'no-verify' ? 'require' : env.PGSSLMODE;
  if (env.PGSSLROOTCERT === 'system') return 'verify-full';
  return (query.get('requiressl') ?? env.PGREQUIRESSL)?.startsWith('1') ? 'require' : 'prefer';
}

/** Settings that may ask for more security than the connection gets. They do not stop a start. */
function ignoredSettings(query: URLSearchParams, env: Variables): string[] {
  const known = [...Object.keys(OWN_PARAMETERS), ...Object.keys(UNSUPPORTED), 'ssl', 'sslnegotiation', 'requiressl'];
  const unknown = [...query.keys()].filter((name) => /ssl/i.test(name) && !known.includes(name));
  return [
    ...unknown.map((name) => `encapi ignores the parameter ${name} of the database URL; is it misspelt?`),
    ...(env.PGSERVICE ? ['encapi ignores PGSERVICE; put the settings of that service in the database URL'] : []),
  ];
}

/** The URL with what the `PG*` variables add to it written out. Throws if it cannot be followed. */
export function completeDatabaseUrl(url: string, env: Variables): { url: string; warnings: string[] } {
  const parts = split(url);
  const { credentials, path, query } = parts;
  for (const [name, [variable, ...harmless]] of Object.entries(UNSUPPORTED)) {
    const value = query.get(name) || env[variable];
    if (value && !harmless.includes(value)) {
      throw new Error(
        `the Postgres driver does not support ${name}=${value}; remove it${variable && `, or unset ${variable}`}`,
      );
    }
  }
  const mode = sslMode(query, env);
  const source = query.get('sslmode') ? 'sslmode' : 'PGSSLMODE';
  if (!SSL_MODES.includes(mode)) throw new Error(`${source} ${quote(mode)} is not one of ${SSL_MODES.join(', ')}`);
  const endpoints = hostsAndPorts(parts, env);
  query.set('host', endpoints.map(([host]) => host).join(','));
  query.set('port', endpoints.map(([, port]) => port).join(','));
  query.set('sslmode', mode);
  for (const [name, variable] of Object.entries(OWN_PARAMETERS)) {
    if (!query.get(name) && env[variable]) query.set(name, env[variable]);
  }
  if (query.get('sslrootcert') === 'system' && mode !== 'verify-full') {
    throw new Error(`sslrootcert=system needs sslmode=verify-full, not ${mode}`);
  }

  const warnings = ignoredSettings(query, env);
  // With these the driver alone verifies the server, and psql does not. A setup that relies on either keeps working.
  if (source === 'sslmode' ? mode === 'allow' : ['prefer', 'require'].includes(mode) && env.PGSSLMODE === mode) {
    query.set('verify_first', '1');
    warnings.push(`${source}=${mode} accepts a Postgres server that cannot be verified; to refuse it, use verify-full`);
  }
  if (query.get('channel_binding') === 'require') {
    warnings.push('the Postgres driver cannot insist on channel binding; it uses it where the server offers it');
  }
  return { url: `postgres://${credentials}localhost${path}?${query}`, warnings };
}

export function parseDatabaseUrl(url: string): { hosts: DatabaseHost[]; database: string; tls: TlsParameters } {
  const parts = split(url);
  const { credentials, path, query } = parts;
  const tls = Object.fromEntries(Object.keys(OWN_PARAMETERS).map((name) => [name, query.get(name) || undefined]));
  const others = [...query].filter(([name]) => !(name in tls || ['host', 'port', 'ssl'].includes(name)));
  const hosts = hostsAndPorts(parts, {}).map(([host, port]) => ({
    host,
    connectionString: `postgres://${credentials}localhost${path}?${new URLSearchParams([...others, ['host', host], ['port', port]])}`,
  }));
  return { hosts, database: path.slice(1), tls };
}
