import 'reflect-metadata';
import { X509Certificate } from 'node:crypto';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { PemConverter, X509Crl } from '@peculiar/x509';
import { messageOf } from '../core/errors/message.ts';

// Puppet's CA as a source of hosts. Whoever has a valid certificate can ask for a catalog, however long it has been away.

function inFile<Result>(path: string, read: (text: string) => Result): Result {
  try {
    return read(readFileSync(path, 'latin1'));
  } catch (error) {
    throw new Error(`${path}: ${messageOf(error)}`);
  }
}

/** The file has the list of the CA that signs first, and then those of the CAs above it. */
function revokedSerials(pem: string): Set<bigint> {
  const [own] = PemConverter.decode(pem);
  if (!own) throw new Error('it has no list of revoked certificates');
  return new Set(new X509Crl(own).entries.map(({ serialNumber }) => BigInt(`0x${serialNumber}`)));
}

/** The certnames whose certificate in Puppet's `cadir` has neither expired nor been revoked. */
export function hostsWithCertificates(cadir: string): string[] {
  const signed = join(cadir, 'signed');
  if (!existsSync(signed))
    throw new Error(
      `${cadir} has no folder "signed"; give the folder that "puppet config print cadir" names on the CA`,
    );
  const revoked = inFile(join(cadir, 'ca_crl.pem'), revokedSerials);
  return readdirSync(signed)
    .filter((name) => name.endsWith('.pem'))
    .filter((name) => {
      const { serialNumber, validTo } = inFile(join(signed, name), (pem) => new X509Certificate(pem));
      return !revoked.has(BigInt(`0x${serialNumber}`)) && Date.parse(validTo) > Date.now();
    })
    .map((name) => name.slice(0, -'.pem'.length).toLowerCase());
}
