import { formatProblem, Problems } from '../errors/problem.ts';
import { NO_VALUES } from '../model/declarations.ts';
import { byPrecedence, rankOfGroup } from '../model/layers.ts';
import { assignedTo } from '../model/placement.ts';
import type { Group, Node } from '../model/records.ts';
import { wildcardTest } from '../text/wildcard.ts';
import { holds, parseMatch, type Rule, requirementsOf, testsOf } from './rule.ts';
import { RuleIndex } from './rule-index.ts';
import { type MatchedNode, Subject } from './subject.ts';

const RULES = new WeakMap<object, Rule>();

/** Throws if the match is not valid. Postgres stores no such group. */
export function ruleOf({ name, match }: Pick<Group, 'name' | 'match'>): Rule {
  const problems = new Problems();
  const rule = RULES.get(match) ?? parseMatch(match, ['groups', name, 'match'], problems);
  if (problems.errors[0]) throw new Error(formatProblem(problems.errors[0]));
  RULES.set(match, rule);
  return rule;
}

/** The patterns of which one must fit `field`. Undefined if the rule can hold without any. */
export function requiredPatterns(rule: Rule, field: string): string[] | undefined {
  const required = requirementsOf(rule).find(
    (tests) => tests.length > 0 && tests.every((test) => test.kind === 'pattern' && test.field === field),
  );
  return required?.flatMap((test) => (test.kind === 'pattern' ? test.pattern : []));
}

/** Whether it admits a name that says nothing of the host, such as any name at all. */
export function isCatchAll(group: Group): boolean {
  return requiredPatterns(ruleOf(group), 'certname')?.some((pattern) => /^[*.]+$/.test(pattern)) ?? true;
}

/** Whether it can match only nodes of the stacks that fit a pattern, whatever nodes other stacks declare later. */
export function staysWithin(group: Group, stacks: string): boolean {
  // Only a * of `stacks` fits a * of the group's pattern.
  return !group.admit && requiredPatterns(ruleOf(group), 'stack')?.every(wildcardTest(stacks)) === true;
}

export function readsField(group: Group, field: string): boolean {
  return testsOf(ruleOf(group)).some((test) => test.field === field);
}

/** The node that a host stands for once this group has admitted it. */
export function admittedNode({ admit, stack }: Pick<Group, 'admit' | 'stack'>, certname: string): Node {
  const placement = assignedTo(admit?.environment ?? null);
  return {
    certname,
    role: admit?.role ?? null,
    ...NO_VALUES,
    verbatim: placement.environment === null,
    enc_variables: admit?.enc_variables ?? true,
    stack,
    placement,
  };
}

/** Undefined if it depends on the certname. */
function holdsForAnyName(rule: Rule, subject: Subject): boolean | undefined {
  if ('field' in rule) return rule.field === 'certname' ? undefined : holds(rule, subject);
  const results = (rule.kind === 'not' ? [rule.rule] : rule.rules).map((part) => holdsForAnyName(part, subject));
  const deciding = rule.kind === 'any';
  if (rule.kind !== 'not' && results.includes(deciding)) return deciding;
  if (results.includes(undefined)) return undefined;
  return rule.kind === 'not' ? !results[0] : !deciding;
}

/** False if `group` matches none of the hosts that `admitting` admits, whatever their names are. */
export function mayMatchAdmitted(group: Group, admitting: Group): boolean {
  return holdsForAnyName(ruleOf(group), new Subject(admittedNode(admitting, ''))) !== false;
}

let made = 0;

/** Groups, ready for matching. */
export class Groups {
  /** A node remembers this number, and not the object, so that old groups can be freed. */
  readonly id = ++made;
  /** The lowest first. */
  readonly all: Group[];
  private readonly index: RuleIndex;
  private readonly admitters: Group[];

  constructor(groups: Iterable<Group>) {
    this.all = [...groups].sort((a, b) => byPrecedence(rankOfGroup(a), rankOfGroup(b)));
    this.index = new RuleIndex(this.all.map(ruleOf));
    this.admitters = this.all.filter(({ admit }) => admit).reverse();
  }

  get admitsAny(): boolean {
    return this.admitters.length > 0;
  }

  /** The lowest first. `onCompare` is that of `Subject`. */
  matching(node: MatchedNode, onCompare?: (count: number) => void): Group[] {
    if (this.all.length === 0) return [];
    return this.index.holdingFor(new Subject(node, onCompare)).map((place) => this.all[place] as Group);
  }

  /** The groups that would admit a host that is not listed, the highest first. */
  admitting(certname: string): Group[] {
    return this.admitters.filter((group) => holds(ruleOf(group), new Subject(admittedNode(group, certname))));
  }
}

export const NO_GROUPS = new Groups([]);
