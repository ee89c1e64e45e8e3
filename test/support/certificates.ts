import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { run } from '../../scripts/sandbox.ts';
import { scratch } from './files.ts';

/** A self-signed certificate for 127.0.0.1, which serves as its own CA. */
export async function selfSigned() {
  const folder = scratch();
  const [cert, key] = [join(folder, 'cert.pem'), join(folder, 'key.pem')];
  const subject = ['-subj', '/CN=127.0.0.1', '-addext', 'subjectAltName=IP:127.0.0.1'];
  await run('openssl', [
    'req',
    '-x509',
    '-newkey',
    'rsa:2048',
    '-nodes',
    '-days',
    '1',
    '-keyout',
    key,
    '-out',
    cert,
    ...subject,
  ]);
  return { cert, key, pem: { cert: readFileSync(cert), key: readFileSync(key) } };
}
