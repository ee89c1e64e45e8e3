import type { Problem } from '../errors/problem.ts';
import { NO_ROLE } from '../model/class-order.ts';
import { canonicalExact } from '../model/exact.ts';
import { storedValues } from '../model/node-fields.ts';
import { afterApply } from '../model/placement.ts';
import type { DefinitionKind, Kind, Node, Records } from '../model/records.ts';
import { KINDS, nameOf } from '../model/records.ts';
import type { DesiredNode, DesiredRole, DesiredSet } from '../schemas/stacks.ts';
import { defines } from '../schemas/stacks.ts';
import { quote } from '../text/display.ts';
import { sameValue } from '../values/compare.ts';
import { stackBrakeReason } from './brake.ts';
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
      // The owner gives the definition up. If it still lists the name, the description and defaults are cleared too.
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
  const used = desired.nodes.map((node) => node[kind]).filter((name) => name !== NO_ROLE);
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

/** What has to be written so that `stack` holds exactly `desired`. */
export function reconcile(
  stack: string,
  desired: DesiredSet,
  stored: StoredRecords,
  { isHolder, former }: Claims = {},
): Reconciliation {
  const conflicts: Problem[] = [];
  const nodes: Step<Node>[] = [];
  const unchanged: Node[] = [];
  for (const declared of desired.nodes) {
    const before = stored.node.get(declared.certname);
    if (before?.stack && ![stack, former, declared.take_from].includes(before.stack)) {
      const advice = `remove it here, or take it over with take_from: ${before.stack}`;
      const message = `belongs to stack ${quote(before.stack)}; ${advice}`;
      conflicts.push({ path: ['nodes', declared.certname], message });
    }
    const after = toNode(stack, declared, before);
    if (sameValue(before, after)) unchanged.push(after);
    else nodes.push({ before, after });
  }
  const certnames = new Set(desired.nodes.map(nameOf));
  for (const before of stored.node.values()) {
    if (before.stack === stack && !certnames.has(before.certname)) nodes.push({ before });
  }
  const steps: Steps = {
    environment: reconcileDefinitions('environment', { stack, former }, desired, stored.environment, conflicts),
    role: reconcileDefinitions('role', { stack, former }, desired, stored.role, conflicts),
    node: nodes,
  };
  const size = unchanged.length + nodes.filter(({ before }) => before).length;
  return { steps, unchanged, conflicts, brake: stackBrakeReason(stack, size, nodes, isHolder) };
}

/** Roles whose defaults change, and so change what their nodes get. */
export function rolesWithNewDefaults(steps: Steps): string[] {
  return steps.role.flatMap(({ before, after }) =>
    before && after && (before.exact !== after.exact || !sameValue(before.default_params, after.default_params))
      ? [after.name]
      : [],
  );
}
