import 'reflect-metadata';
import { isUtf8 } from 'node:buffer';
import { ChallengePasswordAttribute, Pkcs10CertificateRequest, SubjectAlternativeNameExtension } from '@peculiar/x509';
import { holdsTrustedFact } from '../../core/match/extensions.ts';
import type { RequestedExtension } from '../../core/validate/enrollments.ts';

export interface SigningRequest {
  commonNames: string[];
  secret: string | undefined;
  /** What the request asks for beyond a plain agent certificate for its common name. */
  extraRequests: string[];
  trustedFacts: RequestedExtension[];
}

const CHALLENGE_PASSWORD = '1.2.840.113549.1.9.7';
const EXTENSION_REQUEST = '1.2.840.113549.1.9.14';
/** Puppet also reads requested extensions from this attribute, which the library does not open. */
const MICROSOFT_EXTENSION_REQUEST = '1.3.6.1.4.1.311.2.1.14';
/** The tags of UTF8String, PrintableString and IA5String. */
const TEXT_TAGS = [0x0c, 0x13, 0x16];

/** The text in an extension. Only one DER string counts, so that Puppet cannot read the bytes as another text. */
function textIn(der: Buffer): string | undefined {
  const [tag = 0, first = 0] = der;
  const lengthBytes = first < 0x80 ? 0 : first - 0x80;
  if (!TEXT_TAGS.includes(tag) || first === 0x80 || lengthBytes > 2 || der.length < 2 + lengthBytes) return undefined;
  const content = der.subarray(2 + lengthBytes);
  const length = lengthBytes === 0 ? first : der.readUIntBE(2, lengthBytes);
  const isShortest = length >= ([0, 0x80, 0x100][lengthBytes] ?? 0);
  return length === content.length && isShortest && isUtf8(content) ? content.toString() : undefined;
}

function extrasOf(csr: Pkcs10CertificateRequest, commonNames: string[]): string[] {
  const hidden = csr.getAttributes(MICROSOFT_EXTENSION_REQUEST).length > 0;
  const lists = csr.getAttributes(EXTENSION_REQUEST).flatMap(({ values }) => values);
  if (hidden || lists.length > 1) return ['a second list of extensions'];
  return csr.extensions.flatMap((extension) => {
    if (!(extension instanceof SubjectAlternativeNameExtension)) {
      return holdsTrustedFact(extension.type) ? [] : [`the extension ${extension.type}`];
    }
    const others = extension.names.items.filter(({ type, value }) => type !== 'dns' || !commonNames.includes(value));
    return others.map(({ value }) => `the name ${value}`);
  });
}

/** Returns undefined unless `pem` is a CSR that is signed by the key that it holds. */
export async function readSigningRequest(pem: string): Promise<SigningRequest | undefined> {
  try {
    const csr = new Pkcs10CertificateRequest(pem);
    if (!(await csr.verify())) return undefined;
    const commonNames = csr.subjectName.getField('CN');
    const password = csr.getAttribute(CHALLENGE_PASSWORD);
    const secret = password instanceof ChallengePasswordAttribute ? password.password : undefined;
    const trustedFacts = csr.extensions.flatMap(({ type: oid, value }) =>
      holdsTrustedFact(oid) ? { oid, value: textIn(Buffer.from(value)) } : [],
    );
    return { commonNames, secret, extraRequests: extrasOf(csr, commonNames), trustedFacts };
  } catch {
    return undefined;
  }
}
