import { isWithin } from '../../core/plan/stack-scope.ts';
import type { EnrollBody, Enrollment } from '../../core/schemas/access.ts';
import { parseDuration } from '../../core/validate/duration.ts';
import { allowedExtensions, extensionRefusal } from '../../core/validate/enrollments.ts';
import { isEmpty } from '../../core/values/json.ts';
import { type Caller, stacksOf } from '../access/permissions.ts';
import { hashSecret, newSecret, sameHash } from '../access/secrets.ts';
import type { SigningRequest } from '../signing/csr.ts';
import { timeFromNow } from '../store/clock.ts';
import { findEnrollment, markEnrollmentUsed, saveEnrollment } from '../store/enrollments.ts';
import { readGroups } from '../store/groups.ts';
import { recordChange } from '../store/history.ts';
import { findRecord, getRecord } from '../store/records.ts';
import type { Db } from '../store/tables.ts';
import { refuseNodeOutside } from './stack-tokens.ts';

/** Issues a secret for one signing, in place of any earlier one. */
export async function enroll(
  tx: Db,
  certname: string,
  { ttl, extensions: given }: EnrollBody,
  caller: Caller | undefined,
): Promise<Enrollment> {
  const stacks = stacksOf(caller);
  refuseNodeOutside(stacks, await getRecord(tx, 'node', certname));
  const extensions = given && !isEmpty(given) ? allowedExtensions(given) : null;
  const secret = newSecret('enroll_');
  const expires_at = await timeFromNow(tx, parseDuration(ttl ?? '30m'));
  const token = caller?.via === 'token' ? caller.actor : null;
  await saveEnrollment(tx, {
    certname,
    secret_hash: hashSecret(secret),
    expires_at,
    token,
    stacks: stacks ?? null,
    extensions,
  });
  return { certname, secret, expires_at, extensions: extensions ?? undefined };
}

/** Why the request must stay unsigned, or nothing if it may be signed. It quotes no value, since it goes into the history. */
export async function refusalReason(
  db: Db,
  certname: string,
  csr: SigningRequest | undefined,
): Promise<string | undefined> {
  if (!csr) return 'the request is not a validly signed CSR';
  if (csr.commonNames.length !== 1 || csr.commonNames[0] !== certname) return 'the CSR is for another name';
  if (csr.extraRequests.length > 0) return 'the CSR asks for more than an agent certificate';
  const node = await findRecord(db, 'node', certname);
  if (!node) return 'the node is unknown';
  if (!csr.secret) return 'the CSR holds no secret';
  const enrollment = await findEnrollment(db, certname);
  if (!enrollment) return 'the node is not enrolled';
  if (!sameHash(enrollment.secret_hash, hashSecret(csr.secret))) return 'the secret is wrong';
  if (enrollment.used_at) return 'the secret has been used';
  if (enrollment.revoked) return 'the token that issued the secret is revoked';
  if (enrollment.stacks && !isWithin(enrollment.stacks, node.stack))
    return 'the node is outside the stack of the token that issued the secret';
  if (enrollment.expired) return 'the secret has expired';
  return extensionRefusal(csr.trustedFacts, enrollment.extensions ?? {}, (await readGroups(db)).sentFields);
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
