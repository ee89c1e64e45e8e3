import 'reflect-metadata';
import { ChallengePasswordAttribute, Pkcs10CertificateRequest, SubjectAlternativeNameExtension } from '@peculiar/x509';

export interface SigningRequest {
  commonNames: string[];
  secret: string | undefined;
  /** What the request asks for beyond a plain agent certificate for its common name. */
  extraRequests: string[];
}

const CHALLENGE_PASSWORD = '1.2.840.113549.1.9.7';
const EXTENSION_REQUEST = '1.2.840.113549.1.9.14';
/** Puppet also reads requested extensions from this attribute, which the library does not open. */
const MICROSOFT_EXTENSION_REQUEST = '1.3.6.1.4.1.311.2.1.14';
/** ppRegCertExt and ppPrivCertExt hold trusted facts. The arc next to them, ppAuthCertExt, grants rights. */
const TRUSTED_FACT = /^1\.3\.6\.1\.4\.1\.34380\.1\.[12]\./;

function extrasOf(csr: Pkcs10CertificateRequest, commonNames: string[]): string[] {
  const hidden = csr.getAttributes(MICROSOFT_EXTENSION_REQUEST).length > 0;
  const lists = csr.getAttributes(EXTENSION_REQUEST).flatMap(({ values }) => values);
  if (hidden || lists.length > 1) return ['a second list of extensions'];
  return csr.extensions.flatMap((extension) => {
    if (!(extension instanceof SubjectAlternativeNameExtension)) {
      return TRUSTED_FACT.test(extension.type) ? [] : [`the extension ${extension.type}`];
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
    return { commonNames, secret, extraRequests: extrasOf(csr, commonNames) };
  } catch {
    return undefined;
  }
}
