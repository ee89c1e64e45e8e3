import { X509Certificate } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { type ConnectionOptions, type PeerCertificate, rootCertificates, type SecureVersion } from 'node:tls';
import { defaultSslMode, type TlsParameters } from './database-url.ts';

// What libpq's TLS parameters mean, as options for Node.

/** Where Debian, Red Hat, and Alpine or macOS keep the CAs that OpenSSL trusts. */
const SYSTEM_BUNDLES = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/tls/certs/ca-bundle.crt', '/etc/ssl/cert.pem'];

/** Whether each attempt to connect uses TLS, in the order of the attempts. A Unix socket never has TLS. */
export function tlsAttempts(host: string, { sslmode = defaultSslMode(host) }: TlsParameters): boolean[] {
  if (host.startsWith('/') || sslmode === 'disable') return [false];
  if (sslmode === 'allow') return [false, true];
  return sslmode === 'prefer' ? [true, false] : [true];
}

/** The file that a parameter names, which must exist, or else libpq's default file if there is one. */
function readNamedOrDefault(path: string | undefined, defaultName: string): Buffer | undefined {
  const fallback = join(homedir(), '.postgresql', defaultName);
  return path || existsSync(fallback) ? readFileSync(path ?? fallback) : undefined;
}

/** The system's CAs vouch for anyone's server, so they stand in for a root certificate only where the name is checked. */
function trustedCertificates(sslrootcert: string | undefined, sslmode: string): ConnectionOptions['ca'] {
  const given = sslrootcert === 'system' ? undefined : readNamedOrDefault(sslrootcert, 'root.crt');
  if (given || sslmode !== 'verify-full') return given;
  const bundle = process.env.SSL_CERT_FILE || SYSTEM_BUNDLES.find((path) => existsSync(path));
  return bundle ? readFileSync(bundle) : [...rootCertificates];
}

/** Unlike Node, libpq also looks for an address among the names of a certificate that lists no address. */
function nameMismatch(host: string, { raw }: PeerCertificate): Error | undefined {
  const certificate = new X509Certificate(raw);
  const listsAddresses = /(?:^|, )IP Address:/.test(certificate.subjectAltName ?? '');
  const matches =
    isIP(host) && listsAddresses
      ? certificate.checkIP(host)
      : certificate.checkHost(host, { partialWildcards: false, subject: isIP(host) ? 'always' : 'default' });
  return matches ? undefined : new Error(`the server's certificate is not for ${host}; use a name that it has`);
}

/** Reads the files, so call it for each new connection: certificates are renewed while a replica runs. */
export function tlsOptions(host: string, parameters: TlsParameters): ConnectionOptions {
  const { sslmode = defaultSslMode(host), sslrootcert, sslcrl, sslcert, sslkey, sslpassword } = parameters;
  const ca = trustedCertificates(sslrootcert, sslmode);
  if (!ca && sslmode === 'verify-ca') {
    throw new Error('sslmode=verify-ca needs a root certificate; set sslrootcert to the file of the CA');
  }
  const cert = readNamedOrDefault(sslcert, 'postgresql.crt');
  return {
    ca,
    crl: ca && readNamedOrDefault(sslcrl, 'root.crl'),
    cert,
    key: cert && readNamedOrDefault(sslkey, 'postgresql.key'),
    passphrase: sslpassword,
    minVersion: parameters.ssl_min_protocol_version as SecureVersion | undefined,
    maxVersion: parameters.ssl_max_protocol_version as SecureVersion | undefined,
    rejectUnauthorized: Boolean(ca),
    checkServerIdentity: (_name, certificate) =>
      sslmode === 'verify-full' ? nameMismatch(host, certificate) : undefined,
  };
}

/** Node's codes for a certificate that no trusted CA has issued. */
const UNKNOWN_ISSUER = /SELF_SIGNED_CERT|UNABLE_TO_GET_ISSUER_CERT|UNABLE_TO_VERIFY_LEAF_SIGNATURE/;

/** Adds the remedy to an error that says that TLS is missing or cannot be verified. Other errors are left as they are. */
export function withTlsRemedy(
  error: unknown,
  host: string,
  { sslmode = defaultSslMode(host) }: TlsParameters,
): unknown {
  if (!(error instanceof Error) || !sslmode.startsWith('verify')) return error;
  const explained = (remedy: string): Error => new Error(`${host}: ${error.message}; ${remedy}`, { cause: error });
  if ('code' in error && UNKNOWN_ISSUER.test(String(error.code))) {
    return explained("set sslrootcert in the database URL, or PGSSLROOTCERT, to the file of the database's CA");
  }
  if (!error.message.includes('does not support SSL')) return error;
  return explained(
    'turn TLS on in Postgres or, on a network that you trust, set sslmode=disable in the database URL or PGSSLMODE=disable',
  );
}
