import { Layering, withOnlyParameters } from '../classify/layering.ts';
import { type Layer, resolve, statedClassOrder, valuesOf } from '../classify/resolve.ts';
import { combinationOf, identityOf, type Tie, TieFinder, TieReport } from '../classify/ties.ts';
import type { Problem } from '../errors/problem.ts';
import { doubtProblems } from '../match/doubt-problems.ts';
import { doubtsOf, doubtsOfWritten, withoutKnown } from '../match/doubts.ts';
import { Groups } from '../match/groups.ts';
import { isReordered, orderedClasses } from '../model/class-order.ts';
import { asSent, unsentParameters } from '../model/class-parameters.ts';
import { type AnyRecord, changedFields, type FieldChange, parameterOfField, UNSENT } from '../model/field-changes.ts';
import { declaredEnvironment } from '../model/placement.ts';
import { byName, KIND_NAMES, KINDS, type Node, type Records, type Role } from '../model/records.ts';
import { sameValue } from '../values/compare.ts';
import { isEmpty, pick } from '../values/json.ts';
import type { Value } from '../values/value.ts';
import { nameOfStep, type Step, type Steps } from './steps.ts';

// What steps do to the answers of nodes, also of those that they do not write.

/** The roles and groups before the steps. */
export interface Shared {
  roles: Map<string, Role>;
  groups: Groups;
}

/** How the role and groups under a node change. */
interface LayerChange {
  before: Layer[];
  after: Layer[];
  /** The parameters to which they give another value. */
  params: string[];
  touchesClasses: boolean;
}

function afterSteps<Record extends Records['role' | 'group']>(
  stored: Map<string, Record>,
  steps: Step<Record>[],
): Map<string, Record> {
  const records = new Map(stored);
  for (const step of steps) {
    if (step.after) records.set(step.after.name, step.after);
    else records.delete(nameOfStep(step));
  }
  return records;
}

function highestValue(layers: Layer[], name: string): Value | undefined {
  const params = layers.findLast(({ values }) => values.params && Object.hasOwn(values.params, name))?.values.params;
  return params?.[name];
}

/** Only layers that are on one side alone are read, so a large one that stays costs nothing. */
function layerChangeBetween(before: Layer[], after: Layer[]): LayerChange {
  const moving = [
    ...before.filter((layer) => !after.includes(layer)),
    ...after.filter((layer) => !before.includes(layer)),
  ];
  const names = new Set(moving.flatMap(({ values }) => Object.keys(values.params ?? {})));
  return {
    before,
    after,
    params: [...names].filter((name) => !sameValue(highestValue(before, name), highestValue(after, name))),
    touchesClasses: moving.some(({ values }) => !isEmpty(values.classes ?? {})),
  };
}

/** What the node gets of its classes and these parameters, leaving aside an override, which an apply does not change. */
function effective(node: Node | undefined, layers: Layer[], names: string[]): AnyRecord {
  if (!node) return undefined;
  const picked = layers.map((layer) => withOnlyParameters(layer, names));
  const { role, placement, verbatim, send_class_params, enc_variables, strict_addresses } = node;
  return {
    role,
    [placement.kind === 'override' ? 'returns_to' : 'environment']: declaredEnvironment(placement),
    ...valuesOf(resolve(asSent(node), picked)),
    class_order: statedClassOrder(node, layers),
    verbatim,
    send_class_params,
    enc_variables,
    strict_addresses,
  };
}

/** The changes to class parameters that are kept back. Those that only start or stop being sent are not among them. */
function unsentChanges({ before, after }: Step<Node>): FieldChange[] {
  const names = [before, after].flatMap((node) => (node ? Object.keys(unsentParameters(node)) : []));
  if (names.length === 0) return [];
  const [was, is] = [before, after].map((node) => ({ classes: pick(node?.classes ?? {}, names) }));
  return changedFields(was, is)
    .filter(({ field }) => parameterOfField(field) !== undefined)
    .map((change) => ({ ...change, field: UNSENT + change.field }));
}

function classesFrom(layers: Layer[]): Set<string> {
  return new Set(layers.flatMap(({ values }) => Object.keys(values.classes ?? {})));
}

function groupsOf(layers: Layer[]): string[] {
  return layers.flatMap(({ group }) => group ?? []).sort();
}

function named(verb: string, groups: string[]): string | undefined {
  return groups.length === 0 ? undefined : `${verb} ${groups.length === 1 ? 'group' : 'groups'} ${groups.join(', ')}`;
}

function movesBetween(was: string[], is: string[]): string | undefined {
  const joined = is.filter((name) => !was.includes(name));
  const left = was.filter((name) => !is.includes(name));
  return [named('joins', joined), named('leaves', left)].filter(Boolean).join('; ') || undefined;
}

export class Effects {
  readonly before: Layering;
  readonly after: Layering;
  /** The nodes that are not written, and get another answer. */
  readonly reached: Node[];
  private readonly steps: Steps;
  private readonly unwritten: Node[];
  private readonly layerChanges = new Map<string, LayerChange>();

  /** `members` has at least the nodes of the roles that change, and those that a changing group may match before or after. */
  constructor({ roles, groups }: Shared, steps: Steps, members: Node[]) {
    this.steps = steps;
    this.before = new Layering(roles, groups);
    const groupsAfter = steps.group.length > 0 ? afterSteps(byName(groups.all), steps.group).values() : groups;
    this.after = new Layering(afterSteps(roles, steps.role), groupsAfter);
    const written = new Set(steps.node.map(nameOfStep));
    this.unwritten = members.filter(({ certname }) => !written.has(certname));
    this.reached = this.unwritten.filter((node) => this.changesAnswer(node));
  }

  /** The changes in what a node gets. */
  fields(step: Step<Node>): FieldChange[] {
    const { before, after, params } = this.layerChangeOf(step);
    const names = [...params, ...Object.keys(step.before?.params ?? {}), ...Object.keys(step.after?.params ?? {})];
    return [
      ...changedFields(effective(step.before, before, names), effective(step.after, after, names)),
      ...unsentChanges(step),
    ];
  }

  /** The groups that a node which stays joins and leaves, such as "joins group sydney". */
  moves(step: Step<Node>): string | undefined {
    const { before, after } = this.layerChangeOf(step);
    return movesBetween(groupsOf(before), groupsOf(after));
  }

  /** How groups reach a node that is not written: its moves, and its groups that change. Nothing if only its role does. */
  through(step: Step<Node>): string | undefined {
    const { before, after } = this.layerChangeOf(step);
    const was = groupsOf(before);
    const changing = groupsOf(after.filter((layer) => !before.includes(layer))).filter((name) => was.includes(name));
    return [movesBetween(was, groupsOf(after)), named('through', changing)].filter(Boolean).join('; ') || undefined;
  }

  /** Whether a node that stays gains or loses a class, or gets its classes in another order, through its role or a group. */
  changesClasses(step: Step<Node>): boolean {
    const { before, after } = step;
    const change = before && after && this.layerChangeOf(step);
    if (!before || !after || !change?.touchesClasses) return false;
    const was = classesFrom(change.before);
    const is = classesFrom(change.after);
    const has = (node: Node, given: Set<string>, name: string): boolean =>
      given.has(name) || Object.hasOwn(node.classes, name) || name === node.role;
    const comesOrGoes = (name: string): boolean =>
      was.has(name) !== is.has(name) && has(before, was, name) !== has(after, is, name);
    const served = (layers: Layer[], given: Set<string>): string[] =>
      orderedClasses(
        after.role,
        [...new Set([...given, ...Object.keys(after.classes)])],
        statedClassOrder(after, layers),
      );
    return [...was, ...is].some(comesOrGoes) || isReordered(served(change.before, was), served(change.after, is));
  }

  /** The written and reached nodes for which `changesClasses` holds, as they were. */
  reclassed(): Node[] {
    return [...this.steps.node, ...this.reached.map((node) => ({ before: node, after: node }))].flatMap((step) =>
      step.before && this.changesClasses(step) ? step.before : [],
    );
  }

  /** The reached nodes that lose a parameter which one of these groups gave them. */
  strippedBy(groups: string[]): Node[] {
    const deleted = new Set<unknown>(groups);
    return (groups.length > 0 ? this.reached : []).filter((node) => {
      const { before, after, params } = this.layerChangeOf({ before: node, after: node });
      const given = before.filter(({ group }) => deleted.has(group));
      const isLost = (name: string): boolean =>
        highestValue(given, name) !== undefined &&
        highestValue(after, name) === undefined &&
        !Object.hasOwn(node.params, name);
      return params.some(isLost);
    });
  }

  /** The groups that the steps give a new match, which holds for no node and admits no host. */
  unmatched(): string[] {
    const written = this.steps.group.flatMap(({ before, after }) =>
      after && !after.admit && !sameValue(before?.match, after.match) ? after : [],
    );
    const groups = new Groups(written);
    const names = new Set(written.map(({ name }) => name));
    for (const node of [...this.unwritten, ...this.steps.node.flatMap(({ after }) => after ?? [])]) {
      if (names.size === 0) break;
      for (const { name } of groups.matching(node)) names.delete(name);
    }
    return [...names].sort();
  }

  /** Each node that stays or comes, with the ties that it did not have before. */
  *newTiesOf(steps: Step<Node>[]): Generator<[Node, Tie[]]> {
    const earlier = new TieFinder();
    const later = new TieFinder();
    for (const { before, after } of steps) {
      const ties = after ? later.tiesOf(after, this.after.below(after)) : [];
      if (!after || ties.length === 0) continue;
      const known = new Set(before && earlier.tiesOf(before, this.before.below(before)).map(identityOf));
      yield [after, ties.filter((tie) => !known.has(identityOf(tie)))];
    }
  }

  /** The ties that the steps would bring about. One that psql has left does not stop other writes. */
  newTies(): Problem[] {
    if (this.after.groups.all.length === 0) return [];
    const report = new TieReport();
    for (const [node, ties] of this.newTiesOf(this.nodeSteps())) report.add(node, ties);
    const written = new Set(
      KIND_NAMES.filter((kind) => kind !== 'node').flatMap((kind) =>
        this.steps[kind].map((step) => `${KINDS[kind].section} ${nameOfStep(step)}`),
      ),
    );
    return report.problems((section, name) => written.has(`${section} ${name}`));
  }

  /** The doubts about a membership that the steps would bring about. A stored one does not stop other writes. */
  newDoubts(): Problem[] {
    if (this.after.groups.all.length === 0) return [];
    return this.nodeSteps().flatMap(({ before, after }) => {
      const doubts = after ? (after === before ? doubtsOf : doubtsOfWritten)(after, this.after.groups) : [];
      if (!after || doubts.length === 0) return [];
      return doubtProblems(after, withoutKnown(doubts, before ? doubtsOf(before, this.before.groups) : []));
    });
  }

  private nodeSteps(): Step<Node>[] {
    return [...this.steps.node, ...this.unwritten.map((node) => ({ before: node, after: node }))];
  }

  private changesAnswer(node: Node): boolean {
    const step = { before: node, after: node };
    const { params, touchesClasses } = this.layerChangeOf(step);
    return params.some((name) => !Object.hasOwn(node.params, name)) || (touchesClasses && this.fields(step).length > 0);
  }

  private layerChangeOf(step: Step<Node>): LayerChange {
    const before = step.before ? this.before.below(step.before) : [];
    const after = step.after ? this.after.below(step.after) : [];
    const key = JSON.stringify([
      step.before && combinationOf(step.before.role, before),
      step.after && combinationOf(step.after.role, after),
    ]);
    const change = this.layerChanges.get(key) ?? layerChangeBetween(before, after);
    this.layerChanges.set(key, change);
    return change;
  }
}
