import { quote } from '../../core/text/display.ts';
import { matchesWildcard } from '../../core/text/wildcard.ts';
import { scopeProblem } from './permissions.ts';

// ENCAPI_OIDC_SUBJECTS: which of an issuer's subjects may call, and with which scope.

export interface SubjectRule {
  pattern: string;
  scope: string;
}

/** The start of a subject, which says only what kind it is: `repo:`, `system:serviceaccount:`, `spiffe://DOMAIN/`. */
const KIND = /^(?:system:serviceaccount:|\w+:\/\/[^/]*\/|[^:/]*[:/])/;

const EXAMPLES = 'such as repo:OWNER/*, project_path:GROUP/*, system:serviceaccount:NAMESPACE:* or a whole subject';

/** Whether the whole name of an owner follows the kind, before any `*`. Strangers can choose whatever a `*` stands for. */
function namesOwner(pattern: string): boolean {
  const [fixed = '', ...afterWildcards] = pattern.split('*');
  return afterWildcards.length === 0 || /^[^:/]+[:/]/.test(fixed.replace(KIND, ''));
}

function parseRule(entry: string): SubjectRule {
  const [, pattern = entry, scope = 'full'] = entry.match(/^(.*?)\s*=\s*([^=]*)$/s) ?? [];
  const problem = pattern ? scopeProblem(scope) : 'the pattern is empty';
  if (problem) throw new Error(`in ${quote(entry)}, ${problem}. A pattern that holds = must be followed by =SCOPE`);
  return { pattern, scope };
}

/** Throws unless the list has a subject, and each of its patterns names an owner. */
export function parseSubjects(list: string): SubjectRule[] {
  const rules = list
    .split(',')
    .map((entry) => entry.trim())
    .filter(Boolean)
    .map(parseRule);
  if (rules.length === 0) {
    throw new Error(`ENCAPI_OIDC_ISSUER signs JWTs for others too; list the subjects that may call, ${EXAMPLES}`);
  }
  const loose = rules.find(({ pattern }) => !namesOwner(pattern));
  if (!loose) return rules;
  throw new Error(`${quote(loose.pattern)} fits the subjects of strangers; name the owner before any *, ${EXAMPLES}`);
}

/** Returns the scope that both the first matching rule and the audience allow, if there is one. */
export function scopeOfSubject(
  rules: SubjectRule[],
  subject: string,
  ofAudience: 'full' | 'testing',
): string | undefined {
  const scope = subject ? rules.find(({ pattern }) => matchesWildcard(pattern, subject))?.scope : undefined;
  if (ofAudience === 'full') return scope;
  return scope === 'full' || scope === 'testing' ? 'testing' : undefined;
}
