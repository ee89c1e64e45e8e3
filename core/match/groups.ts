import { formatProblem, Problems } from '../errors/problem.ts';
import { NO_ROLE } from '../model/class-order.ts';
import { FIELD_DEFAULTS } from '../model/node-fields.ts';
import { assignedTo, TESTING } from '../model/placement.ts';
import type { Group, Node } from '../model/records.ts';
import { compareText } from '../values/json.ts';
import { holds, parseMatch, type Rule, requirementsOf, testsOf } from './rule.ts';
import { RuleIndex } from './rule-index.ts';
import { type Subject, subjectOf } from './subject.ts';

const RULES = new WeakMap<object, Rule>();

/** For a valid group. Postgres stores no other. */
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

/** Whether it can match only nodes of this stack, whatever nodes other stacks declare later. */
export function staysWithin(group: Group, stack: string): boolean {
  return !group.admit && requiredPatterns(ruleOf(group), 'stack')?.every((pattern) => pattern === stack) === true;
}

export function readsField(group: Group, field: string): boolean {
  return testsOf(ruleOf(group)).some((test) => test.field === field);
}

/** The node that a host stands for once this group has admitted it. */
export function admittedNode({ admit, stack }: Pick<Group, 'admit' | 'stack'>, certname: string): Node {
  const lacksEnvironment = admit?.environment === undefined;
  return {
    certname,
    role: admit?.role ?? NO_ROLE,
    ...FIELD_DEFAULTS,
    verbatim: lacksEnvironment,
    no_environment: lacksEnvironment,
    stack,
    placement: assignedTo(admit?.environment ?? TESTING),
  };
}

let made = 0;

/** Groups, ready for matching. */
export class Groups {
  /** Tells it from any other, without keeping it in memory. */
  readonly id = ++made;
  /** The lowest first. Of one priority, the first by name is the highest. */
  readonly all: Group[];
  private readonly index: RuleIndex;
  private readonly admitters: Group[];

  constructor(groups: Iterable<Group>) {
    this.all = [...groups].sort((a, b) => a.priority - b.priority || compareText(b.name, a.name));
    this.index = new RuleIndex(this.all.map(ruleOf));
    this.admitters = this.all.filter(({ admit }) => admit).reverse();
  }

  get admitsAny(): boolean {
    return this.admitters.length > 0;
  }

  /** The lowest first. */
  matching(subject: Subject): Group[] {
    return this.all.length === 0 ? [] : this.index.holdingFor(subject).map((place) => this.all[place] as Group);
  }

  /** Those that would admit a host that is not listed. The first one does. */
  admitting(certname: string): Group[] {
    return this.admitters.filter((group) => holds(ruleOf(group), subjectOf(admittedNode(group, certname))));
  }
}

export const NO_GROUPS = new Groups([]);
