import { LIMITS } from '../errors/limits.ts';
import type { Problem } from '../errors/problem.ts';
import { readsFacts, ruleOf } from '../match/groups.ts';
import { overlap } from '../match/overlap.ts';
import type { Group } from '../model/records.ts';
import { sameValue } from '../values/compare.ts';
import { groupBy } from '../values/group-by.ts';
import type { Value } from '../values/value.ts';
import { groupLayer } from './layering.ts';
import { keyedValues } from './ties.ts';

// The facts of a host can change at any time. So two groups of which one reads facts must not tie for any possible host.

/** The search ends after this many tests, which take a few seconds. The lookup finds a tie that it has missed. */
const MOST_TESTS = 10_000_000;

interface Given {
  group: Group;
  key: string[];
  value: Value;
  isOnFacts: boolean;
  isWritten: boolean;
}

function problemOf({ group, key }: Given, other: Group): Problem {
  const clash = key[0] === 'admit' ? 'admit it differently' : `give ${key.join('.')} different values`;
  return {
    path: ['groups', group.name, ...key],
    message:
      `one host could match group ${group.name} and group ${other.name}, both of priority ${group.priority}, which ${clash}; ` +
      'give one group another priority, or exclude the hosts of the other with not',
  };
}

/** With `written`, a pair counts only if it has one of these groups. Each group gets at most one problem. */
export function ruleTies(groups: Group[], written?: Set<string>): Problem[] {
  if (!groups.some(readsFacts)) return [];
  const given = groups.flatMap((group): Given[] => {
    const about = { group, isOnFacts: readsFacts(group), isWritten: written?.has(group.name) ?? true };
    const values = keyedValues(groupLayer(group));
    if (group.admit) values.push([['admit'], group.admit]);
    return values.map(([key, value]) => ({ ...about, key, value }));
  });
  const budget = { tests: MOST_TESTS };
  const problems = new Map<Group, Problem>();
  for (const alike of groupBy(given, ({ group, key }) => [group.priority, ...key].join('\0')).values()) {
    // Each pair is tried once, by the later of the two, which is a written one if either is.
    const rivals = alike.toSorted((a, b) => Number(a.isWritten) - Number(b.isWritten));
    const earlier: Record<'all' | 'onFacts', Given[]> = { all: [], onFacts: [] };
    for (const its of rivals) {
      if (budget.tests <= 0 || problems.size >= LIMITS.listedProblems) break;
      const clashes = ({ group, value }: Given): boolean =>
        --budget.tests > 0 && !sameValue(value, its.value) && overlap(ruleOf(its.group), ruleOf(group), budget);
      const other =
        its.isWritten && !problems.has(its.group) && earlier[its.isOnFacts ? 'all' : 'onFacts'].find(clashes);
      if (other) problems.set(its.group, problemOf(its, other.group));
      earlier.all.push(its);
      if (its.isOnFacts) earlier.onFacts.push(its);
    }
  }
  return [...problems.values()];
}
