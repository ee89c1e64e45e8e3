import { quote } from '../../core/text/display.ts';
import { withoutTrailingSlash } from '../../core/text/urls.ts';
import { matchesWildcard } from '../../core/text/wildcard.ts';
import { scopeProblem } from './permissions.ts';

// ENCAPI_OIDC_SUBJECTS: which of an issuer's subjects may call, and with which scope.

export interface SubjectRule {
  pattern: string;
  scope: string;
}

/** Anyone with an account at these issuers can get a JWT for an audience of their choice. */
const PUBLIC_ISSUERS = new Set([
  'token.actions.githubusercontent.com',
  'gitlab.com',
  'accounts.google.com',
  'app.terraform.io',
  'app.eu.terraform.io',
  'agent.buildkite.com',
]);

/** A safe pattern has no wildcard, or starts with an owner, as `repo:OWNER/` and `organization:OWNER:` do. */
const NAMES_ITS_OWNER = /^[^*]*$|^[^:*]+:[^:/*]+[:/]/;

function isPublic(issuer: string): boolean {
  const { hostname, pathname } = new URL(issuer);
  return PUBLIC_ISSUERS.has(withoutTrailingSlash(hostname + pathname));
}

function parseRule(entry: string): SubjectRule {
  const [, pattern = entry, scope = 'full'] = entry.match(/^(.*?)\s*=\s*([^=]*)$/s) ?? [];
  const problem = pattern ? scopeProblem(scope) : 'the pattern is empty';
  if (problem) throw new Error(`in ${quote(entry)}, ${problem}. A pattern that holds = must be followed by =SCOPE`);
  return { pattern, scope };
}

/** Returns undefined for an empty list. Throws if the list would admit other users of a public issuer. */
export function parseSubjects(list: string, issuer: string | undefined): SubjectRule[] | undefined {
  const rules = list
    .split(',')
    .map((entry) => entry.trim())
    .filter(Boolean)
    .map(parseRule);
  if (list !== '' && rules.length === 0) throw new Error('it lists no subject');
  if (issuer && isPublic(issuer)) {
    const loose = rules.find(({ pattern }) => !NAMES_ITS_OWNER.test(pattern));
    const advice =
      "list your own subjects, with the owner before any *, as in GitHub's repo:OWNER/NAME:ref:refs/heads/main";
    if (loose) throw new Error(`${quote(loose.pattern)} fits the JWTs of strangers from ${issuer}; ${advice}`);
    if (rules.length === 0) throw new Error(`anyone can get a JWT from ${issuer}; ${advice}`);
  }
  return rules.length > 0 ? rules : undefined;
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
