import type { Problems } from '../errors/problem.ts';
import { addressBits, subnetBits } from '../match/addresses.ts';
import { requiredPatterns, ruleOf } from '../match/groups.ts';
import { testsOf } from '../match/rule.ts';
import { PARAMETER_FIELD } from '../match/subject.ts';
import type { DeclaredSet } from '../model/declarations.ts';
import type { Group } from '../model/records.ts';
import { quote } from '../text/display.ts';
import { matchesWildcard } from '../text/wildcard.ts';
import { sameValue } from '../values/compare.ts';

// Valid groups that are unlikely to do what was meant.

/** With more patterns than this, comparing every pair would take too long. */
const MOST_COMPARED_PATTERNS = 1000;

/**
 * Warns where only its name puts a wider group before a narrower one, which then admits nothing for that pattern.
 * With `own`, the names of one stack's groups, it compares those with the others.
 */
export function warnOfShadowedAdmission(groups: Group[], problems: Problems, own?: Set<string>): void {
  const patterns = groups
    .filter(({ admit }) => admit)
    .flatMap((group) => (requiredPatterns(ruleOf(group), 'certname') ?? []).map((pattern) => ({ group, pattern })))
    .slice(0, MOST_COMPARED_PATTERNS);
  for (const { group, pattern } of patterns) {
    const wider = patterns.find(
      (other) =>
        other.group.priority === group.priority &&
        other.group.name < group.name &&
        (!own || own.has(other.group.name) !== own.has(group.name)) &&
        !sameValue(other.group.admit, group.admit) &&
        matchesWildcard(other.pattern, pattern),
    )?.group;
    if (!wider) continue;
    const message = `group ${wider.name} also admits ${quote(pattern)}, and wins over group ${group.name} because it is first by name; give the two different priorities`;
    problems.warn('ignored_field', ['groups', own?.has(wider.name) ? wider.name : group.name, 'admit'], message);
  }
}

/** Whether it has a prefix length, and no bits set beyond it. */
function isNetwork(text: string): boolean {
  const [subnet, address = ''] = [subnetBits(text), addressBits(text)];
  return subnet !== undefined && subnet.length < address.length && !address.includes('1', subnet.length);
}

/** By parameter, a role or group of the set that gives it, unless a node of the set has it too. */
function onlyShared({ roles, groups, nodes }: DeclaredSet): Map<string, string> {
  const given = (params: object, giver: string): [string, string][] => Object.keys(params).map((name) => [name, giver]);
  const givers = new Map([
    ...(roles ?? []).flatMap(({ name, default_params }) => given(default_params, `role ${name}`)),
    ...(groups ?? []).flatMap(({ name, params }) => given(params, `group ${name}`)),
  ]);
  for (const { params } of nodes) for (const name of Object.keys(params)) givers.delete(name);
  return givers;
}

export function warnOfUnlikelyConditions(groups: Group[], declared: DeclaredSet, problems: Problems): void {
  const givers = groups.length > 0 ? onlyShared(declared) : undefined;
  for (const group of groups) {
    const seen = new Set<string>();
    for (const test of testsOf(ruleOf(group)).filter(({ field }) => field.startsWith(PARAMETER_FIELD))) {
      const name = test.field.slice(PARAMETER_FIELD.length);
      const path = ['groups', group.name, 'match', 'params', name];
      if (test.kind === 'pattern' && isNetwork(test.pattern)) {
        const message = `fits only that very text; for the addresses in it, write {in_subnet: ${test.pattern}}`;
        problems.warn('doubtful_match', path, message);
      }
      const giver = seen.has(name) ? undefined : givers?.get(name);
      seen.add(name);
      const message = giver && `a match never sees what ${giver} gives, only a node's own parameters`;
      problems.warn('doubtful_match', path, message);
    }
  }
}
