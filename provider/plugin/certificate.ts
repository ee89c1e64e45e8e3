import { generateKeyPairSync, randomBytes, sign, X509Certificate } from 'node:crypto';

// The self-signed certificate with which the provider answers tofu. It is put together here because tofu starts the
// provider three times for a plan, and loading a library for X.509 would double the time of each start.

const TAGS = {
  integer: 0x02,
  bits: 0x03,
  octets: 0x04,
  text: 0x0c,
  time: 0x18,
  sequence: 0x30,
  set: 0x31,
  dnsName: 0x82,
  version: 0xa0,
  extensions: 0xa3,
};
/** Object identifiers, with their tag and length. */
const ECDSA_WITH_SHA256 = Buffer.from('06082a8648ce3d040302', 'hex');
const COMMON_NAME = Buffer.from('0603550403', 'hex');
const ALTERNATIVE_NAMES = Buffer.from('0603551d11', 'hex');

function der(tag: keyof typeof TAGS, ...parts: Uint8Array[]): Buffer {
  const body = Buffer.concat(parts);
  const { length } = body;
  const bytes = length < 256 ? [length] : [length >> 8, length & 0xff];
  return Buffer.concat([Buffer.from([TAGS[tag], ...(length < 128 ? [] : [0x80 + bytes.length]), ...bytes]), body]);
}

export function localhostCertificate(): { certificate: X509Certificate; key: string } {
  const { publicKey, privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const host = Buffer.from('localhost');
  const name = der('sequence', der('set', der('sequence', COMMON_NAME, der('text', host))));
  const algorithm = der('sequence', ECDSA_WITH_SHA256);
  const signed = der(
    'sequence',
    der('version', der('integer', Buffer.from([2]))),
    der('integer', Buffer.from([1]), randomBytes(15)),
    algorithm,
    name,
    // The key lives only as long as the process, so the dates need not limit it.
    der('sequence', der('time', Buffer.from('20000101000000Z')), der('time', Buffer.from('99991231235959Z'))),
    name,
    publicKey.export({ type: 'spki', format: 'der' }),
    der(
      'extensions',
      der('sequence', der('sequence', ALTERNATIVE_NAMES, der('octets', der('sequence', der('dnsName', host))))),
    ),
  );
  const signature = der('bits', Buffer.from([0]), sign('sha256', signed, privateKey));
  return {
    certificate: new X509Certificate(der('sequence', signed, algorithm, signature)),
    key: String(privateKey.export({ type: 'pkcs8', format: 'pem' })),
  };
}
