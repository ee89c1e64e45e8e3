import type { Layer } from '../classify/resolve.ts';
import { layersBelow, resolve, roleLayer, toResolve, valuesOf } from '../classify/resolve.ts';
import { LIMITS } from '../errors/limits.ts';
import type { Warning } from '../errors/problem.ts';
import { groupedByKind } from '../errors/warnings.ts';
import { orderedClasses } from '../model/class-order.ts';
import { roleDefaults } from '../model/exact.ts';
import type { DecodedRecord, FieldChange } from '../model/field-changes.ts';
import { changedFields, changedRowFields } from '../model/field-changes.ts';
import { fieldsOf } from '../model/node-fields.ts';
import { declaredEnvironment } from '../model/placement.ts';
import type { Environment, Node, Role } from '../model/records.ts';
import { DEFINITION_KINDS, KIND_NAMES, KINDS } from '../model/records.ts';
import type { Change, Plan } from '../schemas/stacks.ts';
import { counted } from '../text/display.ts';
import { differingEntries, sameValue } from '../values/compare.ts';
import { type JsonObject, pick } from '../values/json.ts';
import type { Params, Value } from '../values/value.ts';
import type { Reconciliation } from './reconcile.ts';
import type { Step } from './steps.ts';
import { actionOf, nameOfStep } from './steps.ts';

// A reconciliation as a reviewer wants to read it: by what Puppet will get.

const MAX_NOTES = 50;

function nodeAction(step: Step<Node>): 'create' | 'update' | 'delete' | 'adopt' {
  return step.before && step.after && step.before.stack !== step.after.stack ? 'adopt' : actionOf(step);
}

/** What the node gets, leaving aside an override, which an apply does not change. */
function effective(node: Node | undefined, defaults: Params): DecodedRecord {
  if (!node) return undefined;
  const layers = layersBelow(defaults);
  const { role, environment, ...values } = valuesOf(resolve({ ...toResolve(node), override: undefined }, layers));
  return { role, [node.placement.kind === 'override' ? 'returns_to' : 'environment']: environment, ...values };
}

/**
 * Gives the changes in what a node gets. It leaves out the defaults that are the same before and after and that the node
 * does not set, so that a large role is compared once, and not for each node.
 */
function effectOfSteps(oldRoles: Map<string, Role>, newRoles: Map<string, Role>): (step: Step<Node>) => FieldChange[] {
  const differingKeys = new Map<string, string[]>();
  const decoded = new Map<Role | undefined, Params>();
  const defaultsOf = (role: Role | undefined): Params => {
    const defaults = decoded.get(role) ?? roleDefaults(role);
    decoded.set(role, defaults);
    return defaults;
  };
  return ({ before, after }) => {
    const oldDefaults = defaultsOf(before && oldRoles.get(before.role));
    const newDefaults = defaultsOf(after && newRoles.get(after.role));
    const pair = JSON.stringify([before?.role, after?.role]);
    const differing = differingKeys.get(pair) ?? differingEntries(oldDefaults, newDefaults).map(({ key }) => key);
    differingKeys.set(pair, differing);
    const keys = [...differing, ...Object.keys(before?.params ?? {}), ...Object.keys(after?.params ?? {})];
    return changedFields(effective(before, pick(oldDefaults, keys)), effective(after, pick(newDefaults, keys)));
  };
}

function definitionChange(kind: string, step: Step<Environment>): Change {
  const withoutOwner = (record?: Environment): JsonObject | undefined => record && { ...record, stack: null };
  const fields = step.before
    ? changedRowFields(step.before, step.after)
    : changedRowFields(undefined, withoutOwner(step.after));
  return { kind, name: nameOfStep(step), action: actionOf(step), fields };
}

function overrideNotes(nodes: Node[]): string[] {
  const notes = nodes.flatMap(({ certname, placement }) => {
    if (placement.kind !== 'override') return [];
    const until = placement.until ? ` until ${placement.until}` : '';
    const reason = placement.reason ? ` (${placement.reason})` : '';
    return `${certname} stays in ${placement.environment} by override${until}${reason}, and returns to ${placement.previous}`;
  });
  if (notes.length <= MAX_NOTES) return notes;
  return [...notes.slice(0, MAX_NOTES), `and ${counted(notes.length - MAX_NOTES, 'more override')}`];
}

/** A layer with just the defaults that change, whatever their values. */
function changingDefaults({ before, after }: Step<Role>): Layer {
  const differing = differingEntries(roleDefaults(before), roleDefaults(after));
  return roleLayer(Object.fromEntries(differing.map(({ key }) => [key, null])));
}

function getsAnyValueFrom(layer: Layer | undefined, node: Node): boolean {
  return (
    layer !== undefined &&
    [...resolve(toResolve(node), [layer]).params.values()].some((value) => value.layer === layer.name)
  );
}

/** Each node repeats the defaults of its role, so the whole list can be far larger than the desired set. */
function firstChanges(changes: Iterable<Change>, limit: number): Change[] {
  const listed: Change[] = [];
  let characters = 0;
  for (const change of changes) {
    characters += JSON.stringify(change).length;
    if (listed.length === limit || characters > LIMITS.planCharacters) break;
    listed.push(change);
  }
  return listed;
}

export interface PlanInput {
  stack: string;
  reconciliation: Reconciliation;
  roles: Map<string, Role>;
  /** Every node, of any stack, that has one of the roles whose defaults change. */
  members: Node[];
  warnings: Warning[];
}

/** Whether a step changes the role, the environment or the classes of a node that stays. */
function isDangerous({ before, after }: Step<Node>): boolean {
  const traits = ({ role, classes, class_order, verbatim, no_environment, placement }: Node): Value => [
    orderedClasses(role, Object.keys(classes), class_order),
    [role, declaredEnvironment(placement), verbatim, no_environment],
  ];
  return before !== undefined && after !== undefined && !sameValue(traits(before), traits(after));
}

/** The nodes that are not written, and get another value from their role. */
function reachedNodes({ reconciliation: { steps }, members }: PlanInput): Node[] {
  const written = new Set(steps.node.map(nameOfStep));
  const changing = new Map(steps.role.map((step) => [nameOfStep(step), changingDefaults(step)]));
  return members.filter((node) => !written.has(node.certname) && getsAnyValueFrom(changing.get(node.role), node));
}

/** Every change, the most dangerous first, because a list may be cut. With `briefCreates`, new nodes have no fields. */
export function* eachChange(input: PlanInput, briefCreates = false): Generator<Change> {
  const { stack, roles } = input;
  const { steps } = input.reconciliation;
  const newRoles = new Map(roles);
  for (const { after } of steps.role) if (after) newRoles.set(after.name, after);
  const effect = effectOfSteps(roles, newRoles);

  const nodeChange = (step: Step<Node>): Change => {
    const { before, after } = step;
    const action = nodeAction(step);
    const fields = action === 'delete' || (action === 'create' && briefCreates) ? [] : effect(step);
    if (action === 'adopt') fields.unshift({ field: 'stack', before: before?.stack ?? undefined, after: stack });
    // A value that moves between the role and the node changes nothing for Puppet, but is still a write.
    if (action === 'update' && fields.length === 0) {
      fields.push(
        ...changedRowFields(before && fieldsOf(before), after && fieldsOf(after)).map((change) => ({
          ...change,
          field: `own ${change.field}`,
        })),
      );
    }
    return { kind: 'node', name: nameOfStep(step), action, fields };
  };

  const risks = steps.node.map((step) => (isDangerous(step) ? 'dangerous' : nodeAction(step)));
  function* nodeChanges(...wanted: typeof risks): Generator<Change> {
    for (const risk of wanted) {
      for (const [index, step] of steps.node.entries()) if (risks[index] === risk) yield nodeChange(step);
    }
  }
  yield* nodeChanges('delete', 'dangerous');
  for (const kind of DEFINITION_KINDS) for (const step of steps[kind]) yield definitionChange(kind, step);
  yield* nodeChanges('adopt', 'update', 'create');
  for (const node of reachedNodes(input)) {
    yield { kind: 'node', name: node.certname, action: 'reached', fields: effect({ before: node, after: node }) };
  }
}

export function describePlan(input: PlanInput, listLimit: number): Plan {
  const { stack, reconciliation, warnings } = input;
  const { steps } = reconciliation;
  // Only about what is being written, or every plan would repeat them.
  const writtenNames = new Map<unknown, Set<string>>(
    KIND_NAMES.map((kind) => [KINDS[kind].section, new Set(steps[kind].map(nameOfStep))]),
  );
  const relevant = warnings.filter(({ path: [section, name] }) => writtenNames.get(section)?.has(String(name)));
  const counts = { create: 0, update: 0, delete: 0, adopt: 0 };
  for (const step of steps.node) counts[nodeAction(step)]++;
  const reached = reachedNodes(input).length;
  const definitions = DEFINITION_KINDS.flatMap((kind) => steps[kind]).length;
  const changes = listLimit > 0 ? firstChanges(eachChange(input), listLimit) : [];
  const kept = [...reconciliation.unchanged, ...steps.node.flatMap(({ after }) => after ?? [])];
  return {
    stack,
    counts: { ...counts, reached, unchanged: reconciliation.unchanged.length, definitions },
    changes,
    unlisted: definitions + steps.node.length + reached - changes.length,
    notes: overrideNotes(kept),
    warnings: groupedByKind(relevant).flatMap(([, ofKind]) => ofKind.slice(0, LIMITS.listedProblems)),
    brake: reconciliation.brake,
  };
}
