import type { Problems } from '../errors/problem.ts';
import { admittedNode, requiredPatterns, ruleOf } from '../match/groups.ts';
import { holds, negatedTestsOf, type Test, testsOf } from '../match/rule.ts';
import { PARAMETER_FIELD, Subject } from '../match/subject.ts';
import { type DeclaredSet, NO_VALUES, toNode } from '../model/declarations.ts';
import type { Group } from '../model/records.ts';
import { quote } from '../text/display.ts';
import { wildcardTest } from '../text/wildcard.ts';
import { sameValue } from '../values/compare.ts';
import { groupBy } from '../values/group-by.ts';
import type { Params } from '../values/value.ts';

// Checks of groups that are valid alone, and that another group or a role keeps from doing what they say.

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

/** A role or a group, with its parameters as a match would see them on a node. */
interface Giver {
  kind: 'role' | 'group';
  name: string;
  subject: Subject;
}

/** By field, the roles and groups of the set that give a parameter which no node of the set has. */
function giversOf({ roles = [], groups = [], nodes }: DeclaredSet): Map<string, { giver: Giver }[]> {
  const given = (kind: Giver['kind'], name: string, params: Params): { field: string; giver: Giver }[] => {
    const subject = new Subject(toNode({ ...NO_VALUES, certname: '', role: null, environment: null, params }));
    return Object.keys(params).map((key) => ({ field: PARAMETER_FIELD + key, giver: { kind, name, subject } }));
  };
  const all = [
    ...roles.flatMap(({ name, default_params }) => given('role', name, default_params)),
    ...groups.flatMap(({ name, params }) => given('group', name, params)),
  ];
  const givers = groupBy(all, ({ field }) => field);
  for (const { params } of nodes) for (const name of Object.keys(params)) givers.delete(PARAMETER_FIELD + name);
  return givers;
}

const OWN_PARAMETERS_ONLY = "a match sees only a node's own parameters";

function unseenValueMessage({ kind, name }: Giver): string {
  const remedy = kind === 'role' ? `match on role: ${quote(name)}` : `repeat the match of group ${name}`;
  return `fits the value that ${kind} ${name} gives, but ${OWN_PARAMETERS_ONLY}; ${remedy} instead, or set the parameter on the nodes`;
}

/** By field, the parameters that encapi adds and that no node of the set has itself, with the field that each repeats. */
function addedFields({ nodes }: DeclaredSet): Map<string, string> {
  const added = Object.entries({ enc_role: 'role', enc_env: 'environment' });
  const unseen = added.filter(([name]) => !nodes.some(({ params }) => Object.hasOwn(params, name)));
  return new Map(unseen.map(([name, field]) => [PARAMETER_FIELD + name, field]));
}

/** Refuses a condition that is written for a value which it will never see: of a role, of another group or of encapi. */
export function checkSharedParameters(groups: Group[], declared: DeclaredSet, problems: Problems): void {
  if (groups.length === 0) return;
  const givers = giversOf(declared);
  const added = addedFields(declared);
  for (const group of groups) {
    const rule = ruleOf(group);
    const negated = new Set(negatedTestsOf(rule));
    // `null` asks for a value only under `not`.
    const asksFor = (test: Test, { subject }: Giver): boolean =>
      test.kind === 'unset' ? negated.has(test) && !holds(test, subject) : holds(test, subject);
    const isOther = ({ kind, name }: Giver): boolean => kind === 'role' || name !== group.name;
    for (const test of testsOf(rule)) {
      const found = givers.get(test.field)?.find(({ giver }) => isOther(giver) && asksFor(test, giver));
      // Groups that share one `match` object share its rule, whose paths name the first of them.
      if (found) problems.error(test.path.with(1, group.name), unseenValueMessage(found.giver));
      const instead = added.get(test.field);
      if (instead) problems.error(test.path.with(1, group.name), `${OWN_PARAMETERS_ONLY}; match on ${instead} instead`);
    }
  }
}
