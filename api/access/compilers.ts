import type { TLSSocket } from 'node:tls';
import { printable, quote, shorten } from '../../core/text/display.ts';
import { certnameProblem } from '../../core/validate/names.ts';

// ENCAPI_COMPILERS: the hosts whose Puppet certificate counts as a token with the scope `compiler`.

export interface ClientCertificate {
  /** Its common name. As for Puppet, alt names say nothing about who the client is. */
  certname: string;
  validUntil: number;
  /** OpenSSL's reason, if the handshake did not verify it. */
  failure: string | undefined;
}

export function parseCompilers(list: string): Set<string> {
  const certnames = list.split(/[\s,]+/).filter(Boolean);
  const wrong = list && certnames.length === 0 ? list : certnames.find(certnameProblem);
  if (wrong)
    throw new Error(`${quote(wrong)} is not a certname; list each compiler by its whole certname, in lower case`);
  return new Set(certnames);
}

/** The certificate that the client gave in the handshake, if it gave one. */
export function clientCertificateOf(socket: TLSSocket): ClientCertificate | undefined {
  const { subject, valid_to } = socket.getPeerCertificate();
  if (!valid_to) return undefined;
  return {
    // Node gives a list for a subject with several common names.
    certname: typeof subject?.CN === 'string' ? subject.CN : '',
    validUntil: Date.parse(valid_to),
    failure: socket.authorized ? undefined : String(socket.authorizationError),
  };
}

/** Says why the certificate is not a compiler's. It checks the expiry again, because a connection can outlast it. */
export function whyNoCompiler(
  { certname, validUntil, failure }: ClientCertificate,
  compilers: ReadonlySet<string>,
): string | undefined {
  const reason = failure ?? (Date.now() <= validUntil ? undefined : 'CERT_HAS_EXPIRED');
  if (reason) return `the client certificate is not valid: ${reason}`;
  if (compilers.has(certname)) return undefined;
  return `the certname ${printable(shorten(certname, 200))} is not in ENCAPI_COMPILERS`;
}
