import type { Problems } from '../errors/problem.ts';
import { Groups, ruleOf } from '../match/groups.ts';
import { holds, negatedTestsOf, type Rule, type Test, testsOf } from '../match/rule.ts';
import { parameterOf, Subject } from '../match/subject.ts';
import { type DeclaredSet, NO_VALUES, toNode } from '../model/declarations.ts';
import type { Group, Node } from '../model/records.ts';
import { quote } from '../text/display.ts';
import { groupBy } from '../values/group-by.ts';
import { memoize } from '../values/memoize.ts';
import { isHash, type Params, type Value } from '../values/value.ts';

// A match sees only a node's own parameters. This finds the conditions that are written for any other value.

const OWN_PARAMETERS_ONLY = "a match sees only a node's own parameters";

/** The parameters that encapi adds, with the field that each repeats. */
const ADDED = new Map([
  ['enc_role', 'role'],
  ['enc_env', 'environment'],
]);

/** One parameter of a role or a group. */
interface Given {
  kind: 'role' | 'group';
  giver: string;
  name: string;
  value: Value;
  /** The parameter as a match would see it on a node. */
  subject: Subject;
}

function givenParameters(roles: DeclaredSet['roles'] = [], groups: Group[]): Given[] {
  const givenBy = (kind: Given['kind'], giver: string, params: Params): Given[] => {
    const subject = new Subject(toNode({ ...NO_VALUES, certname: '', role: null, environment: null, params }));
    return Object.entries(params).map(([name, value]) => ({ kind, giver, name, value, subject }));
  };
  return [
    ...roles.flatMap(({ name, default_params }) => givenBy('role', name, default_params)),
    ...groups.flatMap(({ name, params }) => givenBy('group', name, params)),
  ];
}

/** Returns a function from a given parameter to the nodes that take it, since they have none of that name. */
function takerFinder({ nodes }: DeclaredSet, groups: Group[]): (given: Given) => Node[] {
  let reached: Map<string, { node: Node }[]> | undefined;
  const index = (): Map<string, { node: Node }[]> => {
    const all = new Groups(groups);
    const pairs = nodes.flatMap((declared) => {
      const node = toNode(declared);
      const givers = [`role ${node.role}`, ...all.matching(node).map(({ name }) => `group ${name}`)];
      return givers.map((giver) => ({ giver, node }));
    });
    return groupBy(pairs, ({ giver }) => giver);
  };
  return memoize(({ kind, giver, name }: Given): Node[] => {
    reached ??= index();
    return (reached.get(`${kind} ${giver}`) ?? []).flatMap(({ node }) =>
      Object.hasOwn(node.params, name) ? [] : node,
    );
  });
}

function wouldMove(node: Node, rule: Rule, { name, value }: Given): boolean {
  const withValue = { ...node, params: { ...node.params, [name]: value } };
  return holds(rule, new Subject(node)) !== holds(rule, new Subject(withValue));
}

function givenValueMessage({ kind, giver }: Given): string {
  const remedy = kind === 'role' ? `match on role: ${quote(giver)}` : `repeat the match of group ${giver}`;
  return `fits the value that ${kind} ${giver} gives, but ${OWN_PARAMETERS_ONLY}; ${remedy} instead, or set the parameter on the nodes`;
}

/** What the nodes of a set have. */
class OwnParameters {
  private readonly names = new Set<string>();
  private readonly maps = new Set<string>();
  private readonly byLowerCase: Map<string, string>;

  constructor({ nodes }: DeclaredSet) {
    for (const { params } of nodes) {
      for (const name of Object.keys(params)) {
        this.names.add(name);
        if (isHash(params[name])) this.maps.add(name);
      }
    }
    this.byLowerCase = new Map(Array.from(this.names, (name) => [name.toLowerCase(), name]));
  }

  has(name: string): boolean {
    return this.names.has(name);
  }

  /** For a name that no node has: what it clearly stands for, if anything. */
  problemOf(name: string): string | undefined {
    if (this.has(name)) return undefined;
    const field = ADDED.get(name);
    if (field) return `${OWN_PARAMETERS_ONLY}; match on ${field} instead`;
    const twin = this.byLowerCase.get(name.toLowerCase());
    if (twin) return `no node has this parameter; write ${quote(twin)}, as the nodes have it`;
    const [outer = ''] = name.split('.');
    if (!this.maps.has(outer)) return undefined;
    return `a match does not look inside the map ${quote(outer)}; give the nodes this value as a parameter of its own`;
  }
}

/** Refuses a condition on a value that only a role, another group or encapi gives a node, or that has another name. */
export function checkUnseenParameters(groups: Group[], declared: DeclaredSet, problems: Problems): void {
  if (groups.length === 0) return;
  const own = new OwnParameters(declared);
  const givenByName = groupBy(givenParameters(declared.roles, groups), ({ name }) => name);
  const takersOf = takerFinder(declared, groups);
  for (const group of groups) {
    const rule = ruleOf(group);
    const negated = new Set(negatedTestsOf(rule));
    // `null` asks for a value only under `not`.
    const asksFor = (test: Test, { subject }: Given): boolean =>
      test.kind === 'unset' ? negated.has(test) && !holds(test, subject) : holds(test, subject);
    const isMissed = (given: Given): boolean =>
      (given.kind === 'role' || given.giver !== group.name) &&
      (!own.has(given.name) || takersOf(given).some((node) => wouldMove(node, rule, given)));
    for (const test of testsOf(rule)) {
      const name = parameterOf(test.field);
      if (name === undefined) continue;
      const missed = givenByName.get(name)?.find((given) => asksFor(test, given) && isMissed(given));
      // Groups that share one `match` object share its rule, whose paths name the first of them.
      problems.error(test.path.with(1, group.name), missed ? givenValueMessage(missed) : own.problemOf(name));
    }
  }
}
