import { BlockList, isIPv6 } from 'node:net';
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
  sslnegotiation: 'PGSSLNEGOTIATION',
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

/** libpq takes `ssl=true` and `requiressl` for other spellings of `sslmode`. */
function respelled([name, value]: [string, string]): [string, string] {
  if (name === 'requiressl') return ['sslmode', value.startsWith('1') ? 'require' : 'prefer'];
  if (name !== 'ssl') return [name, value];
  if (value === 'true') return ['sslmode', 'require'];
  throw new Error(`psql does not take ssl=${value}; in its place, set sslmode to one of ${SSL_MODES.join(', ')}`);
}

function split(url: string): UrlParts {
  const [, credentials = '', addresses, path = '', query] =
    url.match(/^postgres(?:ql)?:\/\/([^/?]*@)?([^/?]*)([^?]*)\??(.*)$/s) ?? [];
  if (addresses === undefined) throw new Error('must start with postgres://');
  // Of a parameter that is given twice, the last value counts.
  const parameters = Object.fromEntries([...new URLSearchParams(query)].map(respelled));
  return { credentials, addresses, path, query: new URLSearchParams(parameters) };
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

const LOOPBACK = new BlockList();
LOOPBACK.addSubnet('127.0.0.0', 8);
LOOPBACK.addAddress('::1', 'ipv6');

/** Whether the host is a socket or loopback. No name is resolved, because a resolver's answer can be forged. */
export function isLocal(host: string): boolean {
  if (host.startsWith('/') || host.toLowerCase() === 'localhost') return true;
  return LOOPBACK.check(host, isIPv6(host) ? 'ipv6' : 'ipv4');
}

/** The mode for a host when no setting gives one. Unlike libpq, encapi verifies a database on another host. */
export function defaultSslMode(host: string): string {
  return isLocal(host) ? 'prefer' : 'verify-full';
}

/** The mode that other settings ask for in the absence of `sslmode`. It is never weaker than the default of a host. */
function impliedSslMode(query: URLSearchParams, hosts: string[], env: Variables): string | undefined {
  if (env.PGREQUIRESSL?.startsWith('1')) return hosts.every(isLocal) ? 'require' : 'verify-full';
  return query.get('sslrootcert') === 'system' ? 'verify-full' : undefined;
}

/** Settings that may ask for more security than the connection gets. They do not stop a start. */
function ignoredSettings(query: URLSearchParams, env: Variables): string[] {
  const unknown = [...query.keys()].filter(
    (name) => /ssl/i.test(name) && !(name in OWN_PARAMETERS || name in UNSUPPORTED),
  );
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
  const source = query.get('sslmode') ? 'sslmode' : 'PGSSLMODE';
  for (const [name, variable] of Object.entries(OWN_PARAMETERS)) {
    if (!query.get(name) && env[variable]) query.set(name, env[variable]);
  }
  const endpoints = hostsAndPorts(parts, env);
  const hosts = endpoints.map(([host]) => host);
  const mode = query.get('sslmode') || impliedSslMode(query, hosts, env);
  if (mode && !SSL_MODES.includes(mode)) {
    throw new Error(`${source} ${quote(mode)} is not one of ${SSL_MODES.join(', ')}`);
  }
  query.set('host', hosts.join(','));
  query.set('port', endpoints.map(([, port]) => port).join(','));
  if (mode) query.set('sslmode', mode);
  if (query.get('sslrootcert') === 'system' && mode !== 'verify-full') {
    throw new Error(`sslrootcert=system needs sslmode=verify-full, not ${mode}`);
  }
  const weakMode = (mode ? [mode] : hosts.map(defaultSslMode)).find((each) => /^(?:disable|allow|prefer)$/.test(each));
  if (query.get('sslnegotiation') === 'direct' && weakMode) {
    throw new Error(`sslnegotiation=direct needs sslmode=require, verify-ca or verify-full, not ${weakMode}`);
  }

  const warnings = ignoredSettings(query, env);
  if (query.get('channel_binding') === 'require') {
    warnings.push('the Postgres driver cannot insist on channel binding; it uses it where the server offers it');
  }
  return { url: `postgres://${credentials}localhost${path}?${query}`, warnings };
}

export function parseDatabaseUrl(url: string): { hosts: DatabaseHost[]; database: string; tls: TlsParameters } {
  const parts = split(url);
  const { credentials, path, query } = parts;
  const tls = Object.fromEntries(Object.keys(OWN_PARAMETERS).map((name) => [name, query.get(name) || undefined]));
  const others = [...query].filter(([name]) => !(name in tls || ['host', 'port'].includes(name)));
  const hosts = hostsAndPorts(parts, {}).map(([host, port]) => ({
    host,
    connectionString: `postgres://${credentials}localhost${path}?${new URLSearchParams([...others, ['host', host], ['port', port]])}`,
  }));
  return { hosts, database: path.slice(1), tls };
}
