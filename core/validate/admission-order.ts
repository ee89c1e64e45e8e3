import type { Problems } from '../errors/problem.ts';
import { admittedNode, requiredPatterns, ruleOf } from '../match/groups.ts';
import { holds } from '../match/rule.ts';
import { Subject } from '../match/subject.ts';
import type { Group } from '../model/records.ts';
import { quote } from '../text/display.ts';
import { wildcardTest } from '../text/wildcard.ts';
import { sameValue } from '../values/compare.ts';
import { groupBy } from '../values/group-by.ts';

/** Comparing every pair would take too long. So only this many patterns count as wider ones, the shortest first. */
const MOST_WIDER_PATTERNS = 1000;

/** A pattern stands for its hosts here, as a certname with a `*` in it. */
function admits(group: Group, pattern: string): boolean {
  return holds(ruleOf(group), new Subject(admittedNode(group, pattern)));
}

/**
 * Refuses a wider group that only its name puts before a narrower one, which then admits nothing for that pattern.
 * With `written`, a pair counts only if it has one of these groups.
 */
export function checkAdmissionOrder(groups: Group[], problems: Problems, written?: Set<string>): void {
  const isWritten = ({ name }: Group): boolean => written?.has(name) ?? true;
  const patterns = groups
    .filter(({ admit }) => admit)
    .flatMap((group) => (requiredPatterns(ruleOf(group), 'certname') ?? []).map((pattern) => ({ group, pattern })));
  const alike = groupBy(patterns, ({ pattern }) => pattern);
  const widest = [...alike.keys()]
    .filter((pattern) => pattern.includes('*'))
    .sort((a, b) => a.length - b.length)
    .slice(0, MOST_WIDER_PATTERNS)
    .map((pattern) => ({ pattern, fits: wildcardTest(pattern) }));
  for (const [pattern, owners] of alike) {
    const covering = new Set([pattern, ...widest.filter(({ fits }) => fits(pattern)).map((wider) => wider.pattern)]);
    const rivals = [...covering].flatMap((its) => alike.get(its) ?? []).map(({ group }) => group);
    for (const { group } of owners) {
      const wider = rivals.find(
        (other) =>
          other.priority === group.priority &&
          other.name < group.name &&
          (isWritten(other) || isWritten(group)) &&
          !sameValue(other.admit, group.admit) &&
          admits(other, pattern),
      );
      if (!wider || !admits(group, pattern)) continue;
      problems.error(
        ['groups', isWritten(group) ? group.name : wider.name, 'admit'],
        `group ${wider.name} also admits ${quote(pattern)}, and would win over group ${group.name} only because it is first by name; ` +
          `give group ${group.name} a higher priority, or group ${wider.name} a lower one`,
      );
    }
  }
}
