import type { Path, Problems } from '../errors/problem.ts';
import { quote } from '../text/display.ts';
import { wildcardTest } from '../text/wildcard.ts';
import { isEmpty, isJsonObject, type Json, type JsonObject } from '../values/json.ts';
import { subnetBits } from './addresses.ts';
import { asciiLowerCase, PARAMETER_FIELD, parameterOf, SUBJECT_FIELDS, type Subject, textOf } from './subject.ts';

// The `match` of a group, parsed. The audit schema repeats it in SQL, and test/database/group-audit.test.ts checks that the two agree.

const MATCH_FIELDS = [...SUBJECT_FIELDS, 'params', 'not'];

export type Rule = { kind: 'all'; rules: Rule[] } | { kind: 'any'; rules: Rule[] } | { kind: 'not'; rule: Rule } | Test;

/** A rule at a leaf. `path` is where it is written. */
export type Test = { field: string; path: Path } & (
  | { kind: 'unset' }
  | { kind: 'pattern'; pattern: string; fits: (text: string) => boolean }
  | { kind: 'subnet'; bits: string }
);

function refuse(problems: Problems, path: Path, message: string): Rule {
  problems.error(path, message);
  return { kind: 'any', rules: [] };
}

function anyOf(given: Json, path: Path, parse: (item: Json, path: Path) => Rule): Rule {
  if (!Array.isArray(given)) return parse(given, path);
  return { kind: 'any', rules: given.map((item, index) => anyOf(item, [...path, index], parse)) };
}

function parseSubnet(field: string, given: Json, path: Path, problems: Problems): Rule {
  const bits = typeof given === 'string' ? subnetBits(given) : undefined;
  if (bits !== undefined) return { kind: 'subnet', field, path, bits };
  const what = typeof given === 'string' ? quote(given) : 'this';
  return refuse(problems, path, `${what} is not a subnet; write it like 198.18.30.0/24 or 2001:db8:30::/48`);
}

function parseCondition(field: string, condition: Json, at: Path, problems: Problems): Rule {
  const isParameter = field.startsWith(PARAMETER_FIELD);
  const advice = `give a value, a list of values, or a map with ${isParameter ? 'in_subnet or not' : 'not'}`;
  return anyOf(condition, at, (given, path): Rule => {
    if (given === null) return { kind: 'unset', field, path };
    if (!isJsonObject(given)) {
      const text = textOf(given);
      if (text === undefined) return refuse(problems, path, 'this number cannot be compared; write it as a string');
      const pattern = field === 'certname' ? asciiLowerCase(text) : text;
      return { kind: 'pattern', field, path, pattern, fits: wildcardTest(pattern) };
    }
    if (isEmpty(given)) return refuse(problems, path, `is empty; ${advice}`);
    const rules = Object.entries(given).map(([key, inner]): Rule => {
      if (key === 'not') return { kind: 'not', rule: parseCondition(field, inner, [...path, key], problems) };
      if (key !== 'in_subnet' || !isParameter) return refuse(problems, [...path, key], `unknown condition; ${advice}`);
      return anyOf(inner, [...path, key], (subnet, place) => parseSubnet(field, subnet, place, problems));
    });
    return { kind: 'all', rules };
  });
}

/** A part that has a problem holds for no node. */
export function parseMatch(match: Json, path: Path, problems: Problems): Rule {
  if (!isJsonObject(match) || isEmpty(match)) {
    return refuse(problems, path, 'needs a map with a condition; to match every node, write certname: "*"');
  }
  const rules = Object.entries(match).flatMap(([field, given]): Rule | Rule[] => {
    const place = [...path, field];
    if (!MATCH_FIELDS.includes(field)) {
      return refuse(problems, place, `unknown field; the fields are ${MATCH_FIELDS.join(', ')}`);
    }
    if (field === 'not') return { kind: 'not', rule: anyOf(given, place, (its, at) => parseMatch(its, at, problems)) };
    if (field !== 'params') return parseCondition(field, given, place, problems);
    if (!isJsonObject(given) || isEmpty(given)) return refuse(problems, place, 'needs a map from name to condition');
    return Object.entries(given).map(([name, its]) =>
      parseCondition(PARAMETER_FIELD + name, its, [...place, name], problems),
    );
  });
  return { kind: 'all', rules };
}

/** The match that has just this condition, as it is written. */
export function matchOn(field: string, condition: Json): JsonObject {
  const name = parameterOf(field);
  return name === undefined ? { [field]: condition } : { params: { [name]: condition } };
}

export function holds(rule: Rule, subject: Subject): boolean {
  switch (rule.kind) {
    case 'all':
      return rule.rules.every((part) => holds(part, subject));
    case 'any':
      return rule.rules.some((part) => holds(part, subject));
    case 'not':
      return !holds(rule.rule, subject);
    case 'unset':
      return subject.texts(rule.field).length === 0;
    case 'pattern':
      return subject.texts(rule.field).some(rule.fits);
    case 'subnet':
      return subject.addresses(rule.field).some((address) => address.startsWith(rule.bits));
  }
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

/** Sets of tests such that, whenever the rule holds, one test of each set does. */
export function requirementsOf(rule: Rule): Test[][] {
  if ('field' in rule) return [[rule]];
  if (rule.kind === 'not') return [];
  if (rule.kind === 'all') return rule.rules.flatMap(requirementsOf);
  const firsts = rule.rules.map((part) => requirementsOf(part)[0]);
  return firsts.every((tests) => tests !== undefined) ? [firsts.flat()] : [];
}
