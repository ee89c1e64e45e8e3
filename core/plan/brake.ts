import { EncapiError } from '../errors/encapi-error.ts';
import { isReordered, ownClassNames } from '../model/class-order.ts';
import { unsentClasses } from '../model/class-parameters.ts';
import { afterExpiry, imposedEnvironment } from '../model/placement.ts';
import { byName, DEFAULT_STACK, type Group, type Node, type Role } from '../model/records.ts';
import { counted, quote, someOf } from '../text/display.ts';
import { isEmpty, own } from '../values/json.ts';
import { deletedNames, nameOfStep, type Step, type Steps } from './steps.ts';

// The brake refuses a change of many nodes unless it is released.

const BRAKE = { nodes: 10, share: 0.2 };

export const MASS_CHANGE_ADVICE = 'If that is intended, pass --allow-mass-change or set ENCAPI_ALLOW_MASS_CHANGE=1';

export function isMany(affected: number, size: number): boolean {
  return affected > BRAKE.nodes && affected > size * BRAKE.share;
}

function isMoved({ before, after }: Step<Node>): boolean {
  if (!before || !after) return false;
  const [was, is] = [before, after].map((node) => imposedEnvironment(afterExpiry(node.placement), node.verbatim));
  return before.role !== after.role || was !== is;
}

/** Whether Puppet is sent the same declarations in another way: other class parameters, variables or order of classes. */
export function isSentOtherwise({ before, after }: Step<Node>): boolean {
  if (!before || !after) return false;
  const sendsMore = (now: Node, other: Node): boolean =>
    unsentClasses(other).some((name) => !isEmpty(own(now.classes, name) ?? {}) && !unsentClasses(now).includes(name));
  const mayBeReordered = Boolean(before.class_order ?? after.class_order);
  return (
    before.enc_variables !== after.enc_variables ||
    sendsMore(before, after) ||
    sendsMore(after, before) ||
    (mayBeReordered && isReordered(ownClassNames(before), ownClassNames(after)))
  );
}

/** Why `steps` need an explicit go-ahead in `where`, which has `size` nodes before them. */
export function brakeReason(where: string, size: number, steps: Step<Node>[]): string | undefined {
  const deleted = steps.filter(({ after }) => !after).length;
  const moved = steps.filter(isMoved).length;
  if (deleted > 0 && deleted === size && deleted === steps.length) {
    return `this would empty ${where} by deleting ${counted(deleted, 'node')}`;
  }
  const resent = steps.filter((step) => !isMoved(step) && isSentOtherwise(step)).length;
  const affected = deleted + moved + resent;
  if (!isMany(affected, size)) return undefined;
  const share = Math.round((affected / size) * 100);
  const changes = [
    deleted + moved > 0 && `delete ${counted(deleted, 'node')} and change the role or environment of ${moved}`,
    resent > 0 && `change send_class_params, enc_variables or the order of classes of ${counted(resent, 'node')}`,
  ];
  return `this would ${changes.filter(Boolean).join(', and ')}: ${affected} of the ${size} nodes (${share}%) in ${where}`;
}

/**
 * The same for nodes whose classes change through a role or group, together with those that `steps` delete or move.
 * They may be of any stack, so it holds for each stack and for all nodes together. `sizes` counts nodes by stack.
 */
export function classBrakeReason(
  reclassed: Node[],
  steps: Step<Node>[],
  sizes: Map<string | null, number>,
): string | undefined {
  const others = steps.flatMap((step) =>
    step.before && (!step.after || isMoved(step) || isSentOtherwise(step)) ? step.before : [],
  );
  const affected = [...byName([...others, ...reclassed]).values()];
  const reason = (where: string, size: number, isThere: (node: Node) => boolean): string | undefined => {
    const count = affected.filter(isThere).length;
    if (!isMany(count, size)) return undefined;
    const rest =
      affected.length > reclassed.length ? `, and delete or move ${affected.length - reclassed.length} more` : '';
    const share = `${count} of the ${size} nodes (${Math.round((count / size) * 100)}%) in ${where}`;
    return `this would change the classes of ${counted(reclassed.length, 'node')} through a group or role${rest}: ${share}`;
  };
  const total = [...sizes.values()].reduce((sum, size) => sum + size, 0);
  const stacks = [...new Set(reclassed.flatMap(({ stack }) => stack ?? []))];
  const ofStacks = stacks
    .filter((stack) => (sizes.get(stack) ?? 0) > BRAKE.nodes)
    .map((stack) => reason(`stack ${quote(stack)}`, sizes.get(stack) ?? 0, (node) => node.stack === stack));
  return ofStacks.find(Boolean) ?? (reclassed.length > 0 ? reason('encapi', total, () => true) : undefined);
}

/** Why the deletion of `groups` needs a go-ahead, when `stripped` of all `size` nodes lose a parameter by it. */
export function deletedGroupsReason(groups: string[], stripped: number, size: number): string | undefined {
  if (!isMany(stripped, size)) return undefined;
  const deleted = `${groups.length === 1 ? 'group' : 'groups'} ${someOf(groups)}`;
  return `this would delete ${deleted}, and so take parameters away from ${stripped} of the ${size} nodes in encapi`;
}

/** Why the deletion of a whole stack needs a go-ahead for the sake of other nodes, which its groups reach. */
export function retirementReason(stack: string, reached: number): string | undefined {
  if (reached <= BRAKE.nodes) return undefined;
  return `this would change what ${counted(reached, 'node')} outside stack ${quote(stack)} get from its groups`;
}

/** Whether a stack has so few nodes that it can be deleted as a whole without a go-ahead. */
export function isSmallRetirement(steps: Step<Node>[]): boolean {
  return steps.length <= BRAKE.nodes;
}

/** Two inventories that name no stack share the default one, and each would replace the other. */
function replacementReason(stack: string, records: string, isHolder: boolean): string | undefined {
  const advice = 'if these nodes are a set of their own, name the stacks, with --stack or the setting `stack`';
  return stack === DEFAULT_STACK && !isHolder
    ? `stack ${quote(stack)} would keep none of its ${records}; ${advice}`
    : undefined;
}

/** Why `steps` need an explicit go-ahead in a stack of `size` nodes. `isHolder` is set for the state that holds it. */
export function stackBrakeReason(
  stack: string,
  size: number,
  steps: Step<Node>[],
  isHolder = false,
): string | undefined {
  const deleted = steps.filter(({ after }) => !after).length;
  const isReplaced = size > 0 && deleted === size && steps.length > deleted;
  const replaced = isReplaced ? replacementReason(stack, counted(size, 'node'), isHolder) : undefined;
  return replaced ?? brakeReason(`stack ${quote(stack)}`, size, steps);
}

/** The same for a stack that has no nodes, and would lose all its `size` groups. */
export function groupStackReason(stack: string, size: number, steps: Steps, isHolder = false): string | undefined {
  const deleted = deletedNames(steps.group).length;
  if (size === 0 || deleted < size) return undefined;
  if (steps.node.length + steps.group.length > deleted)
    return replacementReason(stack, counted(size, 'group'), isHolder);
  return `this would empty stack ${quote(stack)} by deleting ${counted(size, 'group')}`;
}

/** What a node that the database has lost is still served with. */
export interface RetainedLayers {
  /** Its role, if that gives it any values. */
  role?: string;
  groups: string[];
}

/**
 * Why `steps` need an explicit go-ahead after the database has lost nodes: one would come back before the values of its
 * role or its groups have. `retained` is by certname.
 */
export function lostLayersReason(
  steps: Steps,
  stored: { role: Map<string, Role>; group: Map<string, Group> },
  retained: Map<string, RetainedLayers>,
): string | undefined {
  const written = new Map(steps.role.map(({ after }) => [after?.name, after]));
  const writtenGroups = new Set(steps.group.map(nameOfStep));
  const isBare = (role: Role | undefined): boolean =>
    !role?.stack && isEmpty(role?.default_params ?? {}) && isEmpty(role?.classes ?? {});
  for (const { after: node } of steps.node) {
    const layers = node && retained.get(node.certname);
    if (!node || !layers) continue;
    const start = `${node.certname} would come back without`;
    if (layers.role === node.role && isBare(written.get(layers.role) ?? stored.role.get(layers.role))) {
      const advice = 'first apply the stack that defines that role, or set them with encapi role set';
      return `${start} the defaults of ${node.role}, which the database has lost; ${advice}`;
    }
    const group = layers.groups.find((name) => !stored.group.has(name) && !writtenGroups.has(name));
    if (group) return `${start} group ${group}, which the database has lost; first apply the stack that declares it`;
  }
  return undefined;
}

/** Joins the reasons that are set into one text. */
export function allReasons(...reasons: (string | false | undefined)[]): string | undefined {
  return reasons.filter(Boolean).join('. Also, ') || undefined;
}

export function enforceBrake(reason: string | undefined, released: boolean, ...advice: string[]): void {
  if (reason && !released) throw new EncapiError('mass_change', [reason, MASS_CHANGE_ADVICE, ...advice].join('. '));
}
