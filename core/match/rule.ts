import type { Path } from '../errors/problem.ts';
import type { Json } from '../values/json.ts';
import { addressesIn } from './address-text.ts';
import { BOUNDS, type BoundName, orderAgainst } from './bounds.ts';
import type { Regex } from './regex.ts';
import type { Subject } from './subject.ts';

// The `match` of a group, parsed. The audit schema repeats it in SQL, except for conditions on facts and trusted data, and
// test/database/group-audit.test.ts checks that the two agree.

export type Rule = { kind: 'all'; rules: Rule[] } | { kind: 'any'; rules: Rule[] } | { kind: 'not'; rule: Rule } | Test;

/** A rule at a leaf. `path` is where it is written. */
export type Test = { field: string; path: Path } & (
  | { kind: 'unset' }
  | { kind: 'pattern'; pattern: string; fits: (text: string) => boolean }
  | { kind: 'subnet'; subnet: string; bits: string }
  | ({ kind: 'regex' } & Regex)
  | { kind: 'bound'; name: BoundName; bound: string }
);

/** Undefined if it depends on what is not known. */
export type Truth = boolean | undefined;

/** A part that is not known leaves the rule open only if the other parts do not settle it. */
export function truthBy(rule: Rule, truthOfTest: (test: Test) => Truth): Truth {
  if ('field' in rule) return truthOfTest(rule);
  if (rule.kind === 'not') {
    const inner = truthBy(rule.rule, truthOfTest);
    return inner === undefined ? undefined : !inner;
  }
  const deciding = rule.kind === 'any';
  let truth: Truth = !deciding;
  for (const part of rule.rules) {
    const its = truthBy(part, truthOfTest);
    if (its === deciding) return deciding;
    if (its === undefined) truth = undefined;
  }
  return truth;
}

function isWithinBound({ name, bound }: Test & { kind: 'bound' }, value: Json): boolean {
  return BOUNDS[name](orderAgainst(value, bound));
}

export function truthOfTest(test: Test, subject: Subject): Truth {
  if (!subject.knows(test.field)) return undefined;
  switch (test.kind) {
    case 'unset':
      return subject.lacks(test.field);
    case 'pattern':
      return subject.texts(test.field).some(test.fits);
    case 'regex':
      return subject.texts(test.field, test.size).some(test.fits);
    case 'subnet':
      return subject.addresses(test.field).some((address) => address.startsWith(test.bits));
    case 'bound':
      return subject.items(test.field).some((item) => isWithinBound(test, item));
  }
}

/** Whether a test holds for a field that has just this text, or no value. */
export function fitsText(test: Test, text: string | null): boolean {
  if (text === null || test.kind === 'unset') return text === null && test.kind === 'unset';
  if (test.kind === 'subnet') return addressesIn(text).some((address) => address.startsWith(test.bits));
  return test.kind === 'bound' ? isWithinBound(test, text) : test.fits(text);
}

export function truthOf(rule: Rule, subject: Subject): Truth {
  return truthBy(rule, (test) => truthOfTest(test, subject));
}

/** Whether it is known to hold. */
export function holds(rule: Rule, subject: Subject): boolean {
  return truthOf(rule, subject) === true;
}

export function testsOf(rule: Rule): Test[] {
  if ('field' in rule) return [rule];
  return rule.kind === 'not' ? testsOf(rule.rule) : rule.rules.flatMap(testsOf);
}

/** The tests that lie under an odd number of `not`. */
export function negatedTestsOf(rule: Rule, isNegated = false): Test[] {
  if ('field' in rule) return isNegated ? [rule] : [];
  if (rule.kind === 'not') return negatedTestsOf(rule.rule, !isNegated);
  return rule.rules.flatMap((part) => negatedTestsOf(part, isNegated));
}

/** Tests of a wanted sort such that one of them holds whenever the rule does. Undefined if the rule can hold without any. */
export function requiredTests(rule: Rule, isWanted: (test: Test) => boolean): Test[] | undefined {
  if ('field' in rule) return isWanted(rule) ? [rule] : undefined;
  if (rule.kind === 'not') return undefined;
  const ofParts = rule.rules.map((part) => requiredTests(part, isWanted));
  if (rule.kind === 'all') return ofParts.find((tests) => tests?.length);
  return ofParts.every((tests) => tests !== undefined) ? ofParts.flat() : undefined;
}

/** The text, or for a subnet the bits, with which every value starts for which the test holds. */
export function prefixOf(test: Test): string {
  if (test.kind === 'pattern') return test.pattern.split('*', 1)[0] ?? '';
  if (test.kind === 'subnet') return test.bits;
  return test.kind === 'regex' ? test.prefix : '';
}
