import { isForgeable, isSentField } from './fact-paths.ts';
import { type Rule, requiredTests, type Test, testsOf } from './rule.ts';
import { parameterOf } from './subject.ts';

// An agent can send any fact. So a rule shuts a host out only by a condition on something else that not every host meets.

/** Names that no site has. An expression that finds something in one of them fits any name. */
const ARBITRARY_NAMES = ['qz7q', 'qz7q.zq7z', 'qz7q.zq7z.qzq'];

/** Whether a test fails for a host in which nothing is special, whatever facts that host sends. */
function narrows(test: Test): boolean {
  if (test.kind === 'unset' || isForgeable(test.field)) return false;
  if (isSentField(test.field) || parameterOf(test.field) !== undefined) return true;
  if (test.kind === 'regex') return !ARBITRARY_NAMES.some(test.fits);
  return test.kind !== 'pattern' || !/^[*.]+$/.test(test.pattern);
}

/** Whether the test is on what the certificate of a host says. */
export function isOnCertificate({ field, kind }: Test): boolean {
  return kind !== 'unset' && (field === 'certname' || field.startsWith('trusted.'));
}

export function narrowsByCertificate(rule: Rule): boolean {
  return requiredTests(rule, (test) => isOnCertificate(test) && narrows(test)) !== undefined;
}

function readsForgeable(rule: Rule): boolean {
  return testsOf(rule).some(({ field }) => isForgeable(field));
}

/** Whether any host can meet it by the facts that it sends. */
export function restsOnFacts(rule: Rule): boolean {
  return readsForgeable(rule) && requiredTests(rule, narrows) === undefined;
}

/** The same for a host that is not listed, which has the role, the environment and the stack from the admitting group. */
export function admitsOnFacts(rule: Rule): boolean {
  return readsForgeable(rule) && !narrowsByCertificate(rule);
}
