import { spawnSync } from 'node:child_process';
import { X509Certificate } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { ENCRYPTED } from '../../core/values/stand-ins.ts';
import { readTextFile } from '../../io/text-file.ts';

const ENCRYPTED_PART = new RegExp(`(${ENCRYPTED.source})`);

function readCertificate(path: string): X509Certificate {
  const text = readTextFile(path);
  try {
    return new X509Certificate(text);
  } catch (error) {
    const advice = 'give the public_key.pkcs7.pem that `eyaml createkeys` wrote';
    throw new Error(`${path}: it is no certificate; ${advice}`, { cause: error });
  }
}

/** The public key of hiera-eyaml, which encrypts as `eyaml encrypt` does. */
export class EyamlKey {
  private readonly certificate: X509Certificate;
  private readonly encrypted = new Map<string, string>();

  constructor(path: string) {
    this.certificate = readCertificate(path);
  }

  /** Tells this key from any other. */
  get id(): string {
    return this.certificate.fingerprint256;
  }

  /** Returns a text from which `encapi::unseal` gives back `text`. Equal texts get one result, so hosts can share it. */
  encrypt(text: string): string {
    const encrypted = this.encrypted.get(text) ?? this.encryptAnew(text);
    this.encrypted.set(text, encrypted);
    return encrypted;
  }

  private encryptAnew(text: string): string {
    const parts = text.split(ENCRYPTED_PART);
    // A manifest already unseals a text that has encrypted parts, and must go on getting the same from it.
    if (parts.length > 1) return parts.map((part, index) => (index % 2 || !part ? part : this.block(part))).join('');
    // `encapi::unseal` removes one line break from the end, as Hiera does, so it is given a spare one.
    return this.block(text) + (text.endsWith('\n') ? '\n' : text.endsWith('\r') ? '\r\n' : '');
  }

  private block(text: string): string {
    const folder = mkdtempSync(join(tmpdir(), 'encapi-'));
    try {
      const recipient = join(folder, 'public.pem');
      writeFileSync(recipient, this.certificate.toString());
      const args = ['smime', '-encrypt', '-binary', '-aes256', '-outform', 'DER', recipient];
      const { error, status, stdout, stderr } = spawnSync('openssl', args, { input: text, maxBuffer: Infinity });
      if (status === 0) return `ENC[PKCS7,${stdout.toString('base64')}]`;
      const reason = status === null ? `${error?.message}; install it` : String(stderr).trim();
      throw new Error(`openssl could not encrypt a secret, so nothing was written: ${reason}`);
    } finally {
      rmSync(folder, { recursive: true });
    }
  }
}
