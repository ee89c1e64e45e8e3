import { toClasses } from '../classify/classification.ts';
import { EncapiError } from '../errors/encapi-error.ts';
import type { Problem } from '../errors/problem.ts';
import { afterApply, declaredEnvironment } from '../model/placement.ts';
import { DEFAULT_STACK, type Environment, type Node, type Role } from '../model/records.ts';
import type { DesiredNode, DesiredRole, DesiredSet } from '../schemas/stacks.ts';
import { counted, quote } from '../text/display.ts';
import { sameValue } from '../values/compare.ts';
import { isEmpty } from '../values/json.ts';
import { MASS_CHANGE_ADVICE } from './plan-text.ts';

/** A record before and after. One side is missing when it is created or deleted. */
export interface Step<Record> {
  before?: Record;
  after?: Record;
}

/** What the server holds. `nodes` has at least the stack's own nodes and those that it declares. */
export interface StoredRecords {
  statuses: Map<string, Environment>;
  roles: Map<string, Role>;
  nodes: Map<string, Node>;
}

export interface Reconciliation {
  statuses: Step<Environment>[];
  roles: Step<Role>[];
  nodes: Step<Node>[];
  unchanged: Node[];
  /** Records that belong to another stack. */
  conflicts: Problem[];
  /** Set when the change is large enough to need an explicit go-ahead. */
  brake?: string;
}

const BRAKE = { nodes: 10, share: 0.2 };

/** Whether a listed role or environment is defined, not merely named. */
export function defines({ description, default_params }: DesiredRole): boolean {
  return Boolean(description) || !isEmpty(default_params ?? {});
}

/**
 * Roles and environments are shared, so they are never deleted, and naming one changes nothing.
 * The first stack to define one owns the definition. Otherwise two stacks would undo each other for ever.
 */
function reconcileDefinitions<Record extends Environment>(
  stack: string,
  section: string,
  listed: DesiredRole[],
  used: Set<string>,
  held: Map<string, Record>,
  toRecord: (definition: DesiredRole, stack: string | null) => Record,
  conflicts: Problem[],
): Step<Record>[] {
  const definitions = new Map(listed.map((definition) => [definition.name, definition]));
  const owned = [...held.values()].filter((record) => record.stack === stack).map(({ name }) => name);
  const target = (name: string, before?: Record): Record => {
    const definition = definitions.get(name);
    if (!definition || !defines(definition)) {
      if (before && before.stack !== stack) return before;
      // Listed bare by its owner, it is emptied. No longer listed, it is let go as it stands.
      return before && !definition ? { ...before, stack: null } : toRecord({ name }, null);
    }
    const owner = before?.stack ?? stack;
    const after = toRecord(definition, owner);
    if (owner !== stack && !sameValue(before, after)) {
      const advice = 'change it there, or list only its name here';
      conflicts.push({ path: [section, name], message: `is defined differently by stack ${quote(owner)}; ${advice}` });
    }
    return after;
  };
  return [...new Set([...definitions.keys(), ...used, ...owned])]
    .map((name) => ({ before: held.get(name), after: target(name, held.get(name)) }))
    .filter(({ before, after }) => !sameValue(before, after));
}

function toNode(stack: string, declared: DesiredNode, before: Node | undefined): Node {
  return {
    certname: declared.certname,
    role: declared.role,
    params: declared.params ?? {},
    classes: toClasses(declared.classes),
    stack,
    ...afterApply(before, declared.environment),
  };
}

/** Why `steps` need an explicit go-ahead in `where`, which has `size` nodes before them. */
export function brakeReason(where: string, size: number, steps: Step<Node>[]): string | undefined {
  const deleted = steps.filter(({ after }) => !after).length;
  const moved = steps.filter(
    ({ before, after }) =>
      before && after && (before.role !== after.role || declaredEnvironment(before) !== declaredEnvironment(after)),
  ).length;
  if (deleted > 0 && deleted === size && deleted === steps.length) {
    return `this would empty ${where} by deleting ${counted(deleted, 'node')}`;
  }
  const affected = deleted + moved;
  if (affected <= BRAKE.nodes || affected <= size * BRAKE.share) return undefined;
  const share = Math.round((affected / size) * 100);
  return (
    `this would delete ${counted(deleted, 'node')} and change the role or environment of ${moved}: ` +
    `${affected} of the ${size} nodes (${share}%) in ${where}`
  );
}

/** Why `steps` need an explicit go-ahead in a stack of `size` nodes. */
export function stackBrakeReason(stack: string, size: number, steps: Step<Node>[]): string | undefined {
  const deleted = steps.filter(({ after }) => !after).length;
  // Two inventories that name no stack share this one, and each would replace the other.
  if (stack === DEFAULT_STACK && size > 0 && deleted === size && steps.length > deleted) {
    const advice = 'if these nodes are a set of their own, name the stacks, with --stack or the setting `stack`';
    return `stack ${quote(stack)} would keep none of its ${counted(size, 'node')}; ${advice}`;
  }
  return brakeReason(`stack ${quote(stack)}`, size, steps);
}

export function enforceBrake(reason: string | undefined, released: boolean): void {
  if (reason && !released) throw new EncapiError('mass_change', `${reason}. ${MASS_CHANGE_ADVICE}`);
}

/** What has to be written so that `stack` holds exactly `desired`. */
export function reconcile(stack: string, desired: DesiredSet, held: StoredRecords): Reconciliation {
  const conflicts: Problem[] = [];
  const nodes: Step<Node>[] = [];
  const unchanged: Node[] = [];
  for (const declared of desired.nodes) {
    const before = held.nodes.get(declared.certname);
    if (before?.stack && before.stack !== stack && before.stack !== declared.take_from) {
      const advice = `remove it here, or take it over with take_from: ${before.stack}`;
      const message = `belongs to stack ${quote(before.stack)}; ${advice}`;
      conflicts.push({ path: ['nodes', declared.certname], message });
    }
    const after = toNode(stack, declared, before);
    if (sameValue(before, after)) unchanged.push(after);
    else nodes.push({ before, after });
  }
  const certnames = new Set(desired.nodes.map(({ certname }) => certname));
  for (const before of held.nodes.values()) {
    if (before.stack === stack && !certnames.has(before.certname)) nodes.push({ before });
  }

  const toStatus = ({ name, description }: DesiredRole, owner: string | null): Environment => ({
    name,
    description: description ?? '',
    stack: owner,
  });
  const toRole = (definition: DesiredRole, owner: string | null): Role => ({
    ...toStatus(definition, owner),
    default_params: definition.default_params ?? {},
  });
  const used = (field: 'role' | 'environment'): Set<string> => new Set(desired.nodes.map((node) => node[field]));
  return {
    statuses: reconcileDefinitions(
      stack,
      'environments',
      desired.environments ?? [],
      used('environment'),
      held.statuses,
      toStatus,
      conflicts,
    ),
    roles: reconcileDefinitions(stack, 'roles', desired.roles ?? [], used('role'), held.roles, toRole, conflicts),
    nodes,
    unchanged,
    conflicts,
    brake: stackBrakeReason(stack, unchanged.length + nodes.filter(({ before }) => before).length, nodes),
  };
}

/** Roles whose defaults change, and so change what their nodes get. */
export function rolesWithNewDefaults({ roles }: Reconciliation): string[] {
  return roles.flatMap(({ before, after }) =>
    before && after && !sameValue(before.default_params, after.default_params) ? [after.name] : [],
  );
}
