import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { messageOf } from '../../core/errors/message.ts';

// Reads the files of HTTPS. Each may be in the middle of a renewal, so whatever is not whole and consistent throws.

export interface TlsSettings {
  certFile: string;
  keyFile: string;
  /** Set if the server asks clients for a certificate. */
  clients: { caFile: string; crlFile: string } | undefined;
}

/** The server's certificate with its chain, and its key, as PEM. */
export interface Identity {
  cert: string;
  key: string;
}

/** What client certificates are verified against. Node reads only the first CRL of a text, so each has its own. */
export interface Trust {
  ca: string[];
  crl: string[];
}

async function readSetting<Value>(variable: string, path: string, parse: (text: string) => Value): Promise<Value> {
  try {
    return parse(await readFile(path, 'utf8'));
  } catch (cause) {
    throw new Error(`${variable}: cannot use ${path}: ${messageOf(cause)}`, { cause });
  }
}

function pemBlocks(text: string, label: string): string[] {
  const blocks = text.match(new RegExp(`-----BEGIN ${label}-----[^-]+-----END ${label}-----`, 'g')) ?? [];
  if (text.split(`-----BEGIN ${label}`).length - 1 > blocks.length) throw new Error('it is cut short');
  if (blocks.length === 0) throw new Error(`it holds no ${label} in PEM`);
  return blocks;
}

function certificatesIn(text: string): X509Certificate[] {
  return pemBlocks(text, 'CERTIFICATE').map((block) => new X509Certificate(block));
}

export async function readIdentity({ certFile, keyFile }: TlsSettings): Promise<Identity> {
  const chain = await readSetting('ENCAPI_TLS_CERT', certFile, certificatesIn);
  const key = await readSetting('ENCAPI_TLS_KEY', keyFile, createPrivateKey);
  // OpenSSL itself notices a wrong key only if it is of the same type as the right one.
  if (!chain[0]?.checkPrivateKey(key)) {
    throw new Error(`ENCAPI_TLS_KEY: ${keyFile} is not the key of the first certificate in ${certFile}`);
  }
  return { cert: chain.join(''), key: String(key.export({ type: 'pkcs8', format: 'pem' })) };
}

function authoritiesIn(text: string): string[] {
  const authorities = certificatesIn(text);
  if (authorities.every((each) => authorities.some((issuer) => each.checkIssued(issuer))))
    return authorities.map(String);
  throw new Error("it must hold each CA up to the root, as Puppet's certs/ca.pem does");
}

export async function readTrust({ clients }: TlsSettings): Promise<Trust | undefined> {
  if (!clients) return undefined;
  const ca = await readSetting('ENCAPI_TLS_CLIENT_CA', clients.caFile, authoritiesIn);
  const crlsIn = (text: string): string[] => {
    const crls = pemBlocks(text, 'X509 CRL');
    // OpenSSL accepts no certificate unless it finds a CRL at every step of the chain.
    if (crls.length < ca.length) throw new Error('it must hold a CRL of each CA in ENCAPI_TLS_CLIENT_CA');
    return crls;
  };
  const crl = await readSetting('ENCAPI_TLS_CLIENT_CRL', clients.crlFile, crlsIn).catch((cause) => {
    throw new Error(`${messageOf(cause)}; set it to Puppet's crl.pem, which lists the revoked certificates`, { cause });
  });
  return { ca, crl };
}
