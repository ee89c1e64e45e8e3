import type { Enrollment } from '../../core/schemas/access.ts';
import { quote } from '../../core/text/display.ts';
import { parseDuration } from '../../core/validate/duration.ts';
import { hashSecret, newSecret, sameHash } from '../access/secrets.ts';
import type { SigningRequest } from '../signing/csr.ts';
import { timeFromNow } from '../store/clock.ts';
import { findEnrollment, markEnrollmentUsed, saveEnrollment } from '../store/enrollments.ts';
import { recordChange } from '../store/history.ts';
import { findRecord, getRecord } from '../store/records.ts';
import type { Db } from '../store/tables.ts';
import { refuseNodeOutside } from './stack-tokens.ts';

/** Issues a secret for one signing, in place of any earlier one. `stack` is that of a stack token. */
export async function enroll(tx: Db, certname: string, ttl: string, stack?: string): Promise<Enrollment> {
  const node = await getRecord(tx, 'node', certname);
  refuseNodeOutside(stack, node);
  const secret = newSecret('enroll_');
  const expires_at = await timeFromNow(tx, parseDuration(ttl));
  await saveEnrollment(tx, certname, hashSecret(secret), expires_at);
  return { certname, secret, expires_at };
}

/** Why the request must stay unsigned, or nothing if it may be signed. */
export async function refusalReason(
  db: Db,
  certname: string,
  csr: SigningRequest | undefined,
): Promise<string | undefined> {
  if (!csr) return 'the request is not a validly signed CSR';
  if (csr.commonNames.length !== 1 || csr.commonNames[0] !== certname) {
    return `the CSR is for ${quote(csr.commonNames.join(', '))}`;
  }
  if (csr.extraRequests.length > 0)
    return `the CSR asks for more than an agent certificate: ${quote(csr.extraRequests.join(', '))}`;
  if (!(await findRecord(db, 'node', certname))) return 'the node is unknown';
  if (!csr.secret) return 'the CSR holds no secret';
  const enrollment = await findEnrollment(db, certname);
  if (!enrollment) return 'the node is not enrolled';
  if (!sameHash(enrollment.secret_hash, hashSecret(csr.secret))) return 'the secret is wrong';
  if (enrollment.used_at) return 'the secret has been used';
  return enrollment.expired ? 'the secret has expired' : undefined;
}

/** Decides, uses up the secret and records the decision, all in the one transaction. Returns the reason for a refusal. */
export async function decideSigning(
  tx: Db,
  certname: string,
  csr: SigningRequest | undefined,
): Promise<string | undefined> {
  const reason = await refusalReason(tx, certname, csr);
  if (!reason) await markEnrollmentUsed(tx, certname);
  const after = { reason: reason ?? 'the secret is valid' };
  await recordChange(tx, { kind: 'autosign', name: certname, action: reason ? 'refuse' : 'sign', after });
  return reason;
}
