import type { Group } from '../model/records.ts';
import { withDoubleStar } from '../text/wildcard.ts';
import { sameValue } from '../values/compare.ts';
import { groupBy } from '../values/group-by.ts';
import type { Json } from '../values/json.ts';
import { memoize } from '../values/memoize.ts';
import { isFactField, isSentField } from './fact-paths.ts';
import { Groups, ruleOf } from './groups.ts';
import { nearMissFinder } from './near-misses.ts';
import { holds, negatedTestsOf, type Rule, type Test, testsOf } from './rule.ts';
import { type MatchedNode, Subject } from './subject.ts';
import { isUnclearAddress } from './unclear-addresses.ts';

// A doubt is a value on whose reading it depends whether a node is in a group: an unclear address, or a value that an
// exclusion nearly fits. Writes look for doubts, and lookups do not.

export interface Doubt {
  group: Group;
  field: string;
  value: Json;
  /** The pattern that nearly fits. A doubt about an address has none. */
  exclusion?: string;
}

/** Whether a rule holds, or else the tests on which that depends: those that are unclear, and those on facts, which may change. */
function verdictOf(rule: Rule, subject: Subject, isUnclear: (test: Test) => boolean): boolean | Test[] {
  if ('field' in rule) return isSentField(rule.field) ? [rule] : holds(rule, subject) || (isUnclear(rule) && [rule]);
  if (rule.kind === 'not') {
    const inner = verdictOf(rule.rule, subject, isUnclear);
    return typeof inner === 'boolean' ? !inner : inner;
  }
  const deciding = rule.kind === 'any';
  const verdicts = rule.rules.map((part) => verdictOf(part, subject, isUnclear));
  if (verdicts.includes(deciding)) return deciding;
  const tests = verdicts.filter((verdict) => typeof verdict !== 'boolean').flat();
  return tests.length > 0 ? tests : !deciding;
}

/** By field, the groups that read it as an address. */
type Readers = Map<string, { group: Group }[]>;

const readersAmong = memoize(({ all }: Groups): Readers => {
  const uses = all.flatMap((group) => {
    const fields = testsOf(ruleOf(group)).flatMap(({ kind, field }) =>
      kind === 'subnet' && !isFactField(field) ? field : [],
    );
    return Array.from(new Set(fields), (field) => ({ field, group }));
  });
  return groupBy(uses, ({ field }) => field);
});

/** For a node with `strict_addresses`: the groups that it would join or leave without that field. */
function doubtsOfStrictReading(node: MatchedNode, readers: Readers): Doubt[] {
  const strict = new Subject(node);
  const usual = new Subject({ ...node, strict_addresses: false });
  return [...readers]
    .filter(([field]) => !sameValue(strict.addresses(field), usual.addresses(field)))
    .flatMap(([field, its]) =>
      its.flatMap(({ group }) => {
        const rule = ruleOf(group);
        return holds(rule, strict) === holds(rule, usual) ? [] : { group, field, value: usual.value(field) ?? null };
      }),
    );
}

/** For a node whose addresses are clear, it evaluates no rule. */
export function addressDoubts(node: MatchedNode, groups: Groups): Doubt[] {
  const readers = readersAmong(groups);
  if (readers.size === 0) return [];
  const subject = new Subject(node);
  const unclear = new Set([...readers.keys()].filter((field) => isUnclearAddress(subject.value(field))));
  const isUnclear = ({ kind, field }: Test): boolean => kind === 'subnet' && unclear.has(field);
  const doubts = [...unclear].flatMap((field) => {
    const value = subject.value(field) ?? null;
    return (readers.get(field) ?? []).flatMap(({ group }) => {
      const verdict = verdictOf(ruleOf(group), subject, isUnclear);
      return Array.isArray(verdict) && verdict.some((test) => test.field === field) ? { group, field, value } : [];
    });
  });
  return node.strict_addresses ? [...doubtsOfStrictReading(node, readers), ...doubts] : doubts;
}

/** The groups that have a pattern under `not`, and those patterns. Those on facts are left out, since agents choose the values. */
interface Exclusions {
  excluding: Groups;
  patterns: Set<Test>;
}

const exclusionsAmong = memoize(({ all }: Groups): Exclusions => {
  const patternsOf = (group: Group): Test[] =>
    negatedTestsOf(ruleOf(group)).filter(({ kind, field }) => kind === 'pattern' && !isSentField(field));
  const excluding = all.filter((group) => patternsOf(group).length > 0);
  return { excluding: new Groups(excluding), patterns: new Set(excluding.flatMap(patternsOf)) };
});

function exclusionDoubts(node: MatchedNode, groups: Groups): Doubt[] {
  const exclusions = exclusionsAmong(groups);
  const joined = exclusions.excluding.possiblyMatching(node);
  if (joined.length === 0) return [];
  const subject = new Subject(node);
  const nearMissesOf = nearMissFinder(subject);
  return joined.flatMap((group) => {
    const rule = ruleOf(group);
    // A match that names a value outside its exclusions means to have it.
    const isWanted = (field: string, text: string): boolean =>
      testsOf(rule).some(
        (test) =>
          test.kind === 'pattern' &&
          test.field === field &&
          !exclusions.patterns.has(test) &&
          [text, withDoubleStar(text)].includes(test.pattern),
      );
    const missedBy = (test: Test): string | undefined =>
      exclusions.patterns.has(test) ? nearMissesOf(test).find((text) => !isWanted(test.field, text)) : undefined;
    const verdict = verdictOf(rule, subject, (test) => missedBy(test) !== undefined);
    const test = Array.isArray(verdict) ? verdict.find((its) => missedBy(its) !== undefined) : undefined;
    if (test?.kind !== 'pattern') return [];
    return { group, field: test.field, value: missedBy(test) ?? null, exclusion: test.pattern };
  });
}

export function doubtsOf(node: MatchedNode, groups: Groups): Doubt[] {
  return [...addressDoubts(node, groups), ...exclusionDoubts(node, groups)];
}

/** A doubt is known if the node had it with the same value, about the same match. */
export function withoutKnown(doubts: Doubt[], known: Doubt[]): Doubt[] {
  const keyOf = ({ group, field }: Doubt): string => `${group.name} ${field}`;
  const earlier = new Map(known.map((doubt) => [keyOf(doubt), doubt]));
  return doubts.filter((doubt) => {
    const was = earlier.get(keyOf(doubt));
    return !was || !sameValue(was.value, doubt.value) || !sameValue(was.group.match, doubt.group.match);
  });
}

/** The doubts of a node as it is written. One that has `strict_addresses` asks for the groups that it gets. */
export function doubtsOfWritten(node: MatchedNode, groups: Groups): Doubt[] {
  return (node.strict_addresses ? exclusionDoubts : doubtsOf)(node, groups);
}
