import type { Problem } from '../errors/problem.ts';
import { NO_ROLE } from '../model/class-order.ts';
import { canonicalExact } from '../model/exact.ts';
import { NODE_FIELDS, storedValues } from '../model/node-fields.ts';
import { afterApply } from '../model/placement.ts';
import type { DefinitionKind, Kind, Node, OwnedKind, Records, Role } from '../model/records.ts';
import { KINDS, nameOf } from '../model/records.ts';
import type { DesiredGroup, DesiredNode, DesiredRole, DesiredSet } from '../schemas/stacks.ts';
import { defines, toGroup } from '../schemas/stacks.ts';
import { quote } from '../text/display.ts';
import { sameValue } from '../values/compare.ts';
import type { Value } from '../values/value.ts';
import { groupStackReason, stackBrakeReason } from './brake.ts';
import type { Step, Steps } from './steps.ts';

/** What the server holds, by name. Of the nodes, at least the stack's own and those that it declares. */
export type StoredRecords = { [K in Kind]: Map<string, Records[K]> };

export interface Reconciliation {
  steps: Steps;
  unchanged: Node[];
  /** Records that belong to another stack. */
  conflicts: Problem[];
  /** Set when the change is large enough to need an explicit go-ahead. */
  brake?: string;
}

/** How the tofu state behind an apply stands to the stack. */
export interface Claims {
  isHolder?: boolean;
  /** The name that the stack had before. Its records move to the new one. */
  former?: string;
}

/** The record that a listed role or environment stands for, with `stack` as its owner. */
export const TO_DEFINITION: { [K in DefinitionKind]: (listed: DesiredRole, stack: string | null) => Records[K] } = {
  environment: ({ name, description }, stack) => ({ name, description: description ?? '', stack }),
  role: (listed, stack) => ({
    ...TO_DEFINITION.environment(listed, stack),
    default_params: listed.default_params ?? {},
    classes: NODE_FIELDS.classes.toStored(listed.classes),
    exact: canonicalExact(listed),
  }),
};

/**
 * Roles and environments are shared, so none is deleted here, and naming one changes nothing.
 * The first stack to define one owns the definition. Otherwise two stacks would undo each other for ever.
 */
function reconcileDefinitions<K extends DefinitionKind>(
  kind: K,
  { stack, former }: Claims & { stack: string },
  desired: DesiredSet,
  stored: Map<string, Records[K]>,
  conflicts: Problem[],
): Step<Records[K]>[] {
  const [{ section }, toRecord] = [KINDS[kind], TO_DEFINITION[kind]];
  const listed = new Map<string, DesiredRole>(desired[section]?.map((definition) => [definition.name, definition]));
  const isOwn = (record: Records[K]): boolean => record.stack === stack || record.stack === former;
  const target = (name: string, before?: Records[K]): Records[K] => {
    const definition = listed.get(name);
    if (!definition || !defines(definition)) {
      if (before && !isOwn(before)) return before;
      // The owner gives the definition up. If it still lists the name, its description and values are cleared too.
      return before && !definition ? { ...before, stack: null } : toRecord({ name }, null);
    }
    const owner = before?.stack && !isOwn(before) && before.stack !== definition.take_from ? before.stack : stack;
    const after = toRecord(definition, owner);
    if (owner !== stack && !sameValue(before, after)) {
      const advice = `change it there, list only its name here, or take it over with take_from: ${owner}`;
      conflicts.push({ path: [section, name], message: `is defined differently by stack ${quote(owner)}; ${advice}` });
    }
    return after;
  };
  const users = [...desired.nodes, ...(desired.groups ?? []).flatMap(({ admit }) => admit ?? [])];
  const used = users.map((user) => user[kind] ?? NO_ROLE).filter((name) => name !== NO_ROLE);
  const owned = [...stored.values()].filter(isOwn).map(nameOf);
  return [...new Set([...listed.keys(), ...used, ...owned])]
    .map((name) => ({ before: stored.get(name), after: target(name, stored.get(name)) }))
    .filter(({ before, after }) => !sameValue(before, after));
}

function toNode(stack: string, declared: DesiredNode, before: Node | undefined): Node {
  const { certname, role, environment } = declared;
  const values = storedValues(declared, role, environment);
  return { certname, role, ...values, stack, placement: afterApply(before?.placement, environment) };
}

/** Nodes and groups belong to one stack, which deletes those that it no longer declares. */
function reconcileOwned<K extends OwnedKind, Declared extends DesiredNode | DesiredGroup>(
  kind: K,
  { stack, former }: Claims & { stack: string },
  desired: Declared[],
  stored: Map<string, Records[K]>,
  toRecord: (declared: Declared, before: Records[K] | undefined) => Records[K],
): { steps: Step<Records[K]>[]; unchanged: Records[K][]; conflicts: Problem[] } {
  const [steps, unchanged, conflicts]: [Step<Records[K]>[], Records[K][], Problem[]] = [[], [], []];
  for (const declared of desired) {
    const before = stored.get(nameOf(declared));
    if (before?.stack && ![stack, former, declared.take_from].includes(before.stack)) {
      const advice = `remove it here, or take it over with take_from: ${before.stack}`;
      const message = `belongs to stack ${quote(before.stack)}; ${advice}`;
      conflicts.push({ path: [KINDS[kind].section, nameOf(declared)], message });
    }
    const after = toRecord(declared, before);
    if (sameValue(before, after)) unchanged.push(after);
    else steps.push({ before, after });
  }
  const names = new Set(desired.map(nameOf));
  for (const [name, before] of stored) if (before.stack === stack && !names.has(name)) steps.push({ before });
  return { steps, unchanged, conflicts };
}

/** What has to be written so that `stack` holds exactly `desired`. */
export function reconcile(
  stack: string,
  desired: DesiredSet,
  stored: StoredRecords,
  { isHolder, former }: Claims = {},
): Reconciliation {
  const claims = { stack, former };
  const nodes = reconcileOwned('node', claims, desired.nodes, stored.node, (its, before) => toNode(stack, its, before));
  const groups = reconcileOwned('group', claims, desired.groups ?? [], stored.group, (its) => toGroup(its, stack));
  const conflicts = [...nodes.conflicts, ...groups.conflicts];
  const steps: Steps = {
    environment: reconcileDefinitions('environment', claims, desired, stored.environment, conflicts),
    role: reconcileDefinitions('role', claims, desired, stored.role, conflicts),
    group: groups.steps,
    node: nodes.steps,
  };
  const { unchanged } = nodes;
  const size = unchanged.length + steps.node.filter(({ before }) => before).length;
  const groupCount = groups.unchanged.length + steps.group.filter(({ before }) => before).length;
  const brake =
    size > 0
      ? stackBrakeReason(stack, size, steps.node, isHolder)
      : groupStackReason(stack, groupCount, steps, isHolder);
  return { steps, unchanged, conflicts, brake };
}

/** Roles whose defaults or classes change, and so change what their nodes get. */
export function rolesWithNewValues(steps: Steps): string[] {
  const valuesOf = (role: Role | undefined): Value => [
    role?.exact ?? null,
    role?.default_params ?? {},
    role?.classes ?? {},
  ];
  return steps.role.flatMap(({ before, after }) =>
    before && after && !sameValue(valuesOf(before), valuesOf(after)) ? [after.name] : [],
  );
}
