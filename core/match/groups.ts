import { formatProblem, Problems } from '../errors/problem.ts';
import { NO_VALUES } from '../model/declarations.ts';
import { byPrecedence, rankOfGroup } from '../model/layers.ts';
import { assignedTo } from '../model/placement.ts';
import type { Group, Node } from '../model/records.ts';
import { isNoCertname } from '../text/host-names.ts';
import { wildcardTest } from '../text/wildcard.ts';
import { memoize } from '../values/memoize.ts';
import { INVALID_FIELD, isFactField, isSentField } from './fact-paths.ts';
import type { FactsOf } from './known-facts.ts';
import { parseStoredMatch } from './parse.ts';
import { type Rule, requiredTests, type Test, type Truth, testsOf, truthBy, truthOf, truthOfTest } from './rule.ts';
import { RuleIndex } from './rule-index.ts';
import { type MatchedNode, Subject } from './subject.ts';
import { admitsOnFacts, narrowsByCertificate } from './trust.ts';

const RULES = new WeakMap<object, Rule>();

/** Throws if the match is not valid. Postgres stores no such group. */
export function ruleOf({ name, match }: Pick<Group, 'name' | 'match'>): Rule {
  const problems = new Problems();
  const rule = RULES.get(match) ?? parseStoredMatch(match, ['groups', name, 'match'], problems);
  if (problems.errors[0]) throw new Error(formatProblem(problems.errors[0]));
  RULES.set(match, rule);
  return rule;
}

/** The patterns of which one must fit `field`. Undefined if the rule can hold without any. */
export function requiredPatterns(rule: Rule, field: string): string[] | undefined {
  const required = requiredTests(rule, (test) => test.kind === 'pattern' && test.field === field);
  return required?.flatMap((test) => (test.kind === 'pattern' ? test.pattern : []));
}

/** Whether it admits a host of whose certificate it asks nothing, such as any host at all. */
export function isCatchAll(group: Group): boolean {
  return !narrowsByCertificate(ruleOf(group));
}

/** Whether it can match only nodes of the stacks that fit a pattern, whatever nodes other stacks declare later. */
export function staysWithin(group: Group, stacks: string): boolean {
  // Only a * of `stacks` fits a * of the group's pattern.
  return !group.admit && requiredPatterns(ruleOf(group), 'stack')?.every(wildcardTest(stacks)) === true;
}

const fieldsOf = memoize((rule: Rule): string[] => [...new Set(testsOf(rule).map(({ field }) => field))].sort());

export function readsField(group: Group, field: string): boolean {
  return fieldsOf(ruleOf(group)).includes(field);
}

/** Whether it has a condition under `facts` or `trusted`. */
export function readsFacts(group: Group): boolean {
  return fieldsOf(ruleOf(group)).some(isFactField);
}

export function sentFieldsOf(group: Group): string[] {
  return fieldsOf(ruleOf(group)).filter((field) => isSentField(field) && field !== INVALID_FIELD);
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

/** False if `group` matches none of the hosts that `admitting` admits, whatever their names and facts are. */
export function mayMatchAdmitted(group: Group, admitting: Group): boolean {
  const subject = new Subject(admittedNode(admitting, ''));
  const isOpen = ({ field }: Test): boolean => field === 'certname' || isFactField(field);
  return truthBy(ruleOf(group), (test) => (isOpen(test) ? undefined : truthOfTest(test, subject))) !== false;
}

let made = 0;

/** What is worked out once for a list of groups. */
class Compiled {
  readonly id = ++made;
  readonly all: Group[];
  readonly index: RuleIndex;
  readonly admitters: Group[];
  readonly onFacts: Set<string>;
  readonly sentFields: string[];

  constructor(groups: Iterable<Group>) {
    this.all = [...groups].sort((a, b) => byPrecedence(rankOfGroup(a), rankOfGroup(b)));
    this.index = new RuleIndex(this.all.map(ruleOf));
    // A write refuses a group that admits by facts alone, but psql does not.
    this.admitters = this.all.filter((group) => group.admit && !admitsOnFacts(ruleOf(group))).reverse();
    this.onFacts = new Set(this.all.filter(readsFacts).map(({ name }) => name));
    this.sentFields = [...this.index.readers.keys()].filter((field) => field !== INVALID_FIELD).sort();
  }
}

/** Groups, ready for matching, and the facts that are known. A group matches only a host that it is known to hold for. */
export class Groups {
  /** A node remembers this number, and not the object, so that old groups can be freed. */
  readonly id: number;
  /** The lowest first. */
  readonly all: Group[];
  /** The names of those that read facts or trusted data. */
  readonly onFacts: Set<string>;
  /** The fields that they read, and that compilers have to send. */
  readonly sentFields: string[];
  private readonly compiled: Compiled;

  constructor(
    groups: Iterable<Group> | Compiled,
    private readonly factsOf: FactsOf = () => undefined,
  ) {
    this.compiled = groups instanceof Compiled ? groups : new Compiled(groups);
    ({ id: this.id, all: this.all, onFacts: this.onFacts, sentFields: this.sentFields } = this.compiled);
  }

  get admitsAny(): boolean {
    return this.compiled.admitters.length > 0;
  }

  /** Whether a group that admits hosts reads facts or trusted data. */
  get admitsOnFacts(): boolean {
    return this.onFacts.size > 0 && this.compiled.admitters.some(({ name }) => this.onFacts.has(name));
  }

  /** The same groups with other facts. */
  knowing(factsOf: FactsOf): Groups {
    return new Groups(this.compiled, factsOf);
  }

  /** Other groups with the same facts. */
  with(groups: Iterable<Group>): Groups {
    return new Groups(groups, this.factsOf);
  }

  /** `onCompare` is that of `Subject`. */
  subjectOf(node: MatchedNode, onCompare?: (count: number) => void): Subject {
    const facts = this.sentFields.length > 0 ? this.factsOf(node.certname.toLowerCase()) : undefined;
    return new Subject(node, facts, onCompare);
  }

  /** The lowest first. */
  matching(node: MatchedNode, onCompare?: (count: number) => void): Group[] {
    if (this.all.length === 0) return [];
    return this.compiled.index.holdingFor(this.subjectOf(node, onCompare)).map((place) => this.all[place] as Group);
  }

  /** The groups of which it depends on unknown facts whether they match. */
  *undecided(node: MatchedNode): Generator<Group> {
    if (this.onFacts.size === 0) return;
    for (const place of this.compiled.index.undecidedFor(this.subjectOf(node))) yield this.all[place] as Group;
  }

  hasUndecided(node: MatchedNode): boolean {
    return !this.undecided(node).next().done;
  }

  /** The groups that match, and then those that are undecided. */
  possiblyMatching(node: MatchedNode): Group[] {
    return [...this.matching(node), ...this.undecided(node)];
  }

  /** Whether any group matches, or is undecided. */
  mayMatch(node: MatchedNode): boolean {
    return this.hasUndecided(node) || this.matching(node).length > 0;
  }

  unknownFields(group: Group, node: MatchedNode): string[] {
    const subject = this.subjectOf(node);
    return sentFieldsOf(group).filter((field) => !subject.knows(field));
  }

  /** The groups that would admit a host that is not listed, the highest first. */
  admitting(certname: string): Group[] {
    return this.compiled.admitters.filter((group) => this.admits(group, certname));
  }

  /** The same, with those of which that depends on unknown facts. */
  mayAdmit(certname: string): Group[] {
    return this.compiled.admitters.filter((group) => this.admits(group, certname) !== false);
  }

  /** Those of them that can be the highest to admit the host. So the list ends with the first that is known to admit it. */
  possibleAdmitters(certname: string): Group[] {
    const possible: Group[] = [];
    for (const group of this.compiled.admitters) {
      const admits = this.admits(group, certname);
      if (admits !== false) possible.push(group);
      if (admits) break;
    }
    return possible;
  }

  private admits(group: Group, certname: string): Truth {
    return !isNoCertname(certname) && truthOf(ruleOf(group), this.subjectOf(admittedNode(group, certname)));
  }
}

export const NO_GROUPS = new Groups([]);
