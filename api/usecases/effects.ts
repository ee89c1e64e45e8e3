import { refusal } from '../../core/errors/encapi-error.ts';
import { addressDoubts } from '../../core/match/doubts.ts';
import { Groups } from '../../core/match/groups.ts';
import { ROLE_PRIORITY } from '../../core/model/layers.ts';
import { byName, type Node, type Role } from '../../core/model/records.ts';
import { admittedAfterDeletion, effectOnAdmitted } from '../../core/plan/admitted.ts';
import { classBrakeReason, deletedGroupsReason } from '../../core/plan/brake.ts';
import { Effects, type Shared } from '../../core/plan/effects.ts';
import { rolesWithNewValues } from '../../core/plan/reconcile.ts';
import { deletedNames, onlySteps, type Step, type Steps } from '../../core/plan/steps.ts';
import { counted, someOf } from '../../core/text/display.ts';
import { readGroups, recentlyAdmitted } from '../store/groups.ts';
import { countNodesByStack, eachNode, nodesUsing } from '../store/nodes.ts';
import { findRecord } from '../store/records.ts';
import type { Db } from '../store/tables.ts';

// Reads the records that are needed to work out the effects of a write, before that write is made.

/** The nodes of the roles that change, and those that a changing group may match before or after. It needs a transaction. */
export async function membersOf(tx: Db, steps: Steps): Promise<Node[]> {
  const roles = rolesWithNewValues(steps);
  if (steps.group.length === 0) return nodesUsing(tx, 'role', roles);
  const changing = new Groups(steps.group.flatMap(({ before, after }) => [before ?? [], after ?? []].flat()));
  const changingRoles = new Set<string | null>(roles);
  const members: Node[] = [];
  for await (const node of eachNode(tx, {})) {
    const isMember = changingRoles.has(node.role) || changing.matching(node).length > 0;
    // Only an unclear address leaves a doubt about a node that no changing group matches.
    if (isMember || addressDoubts(node, changing).length > 0) members.push(node);
  }
  return members;
}

/** Refuses a write that would leave it open what a node gets: by a tie, or by a doubt whether it is in a group. */
export function refuseAmbiguities(effects: Effects): void {
  const problems = [...effects.newDoubts(), ...effects.newTies()];
  if (problems.length > 0) throw refusal('conflict', problems);
}

/** The notes of a plan on groups and admitted hosts, and the reasons that the brake finds in reached nodes and in those hosts. */
export async function reviewEffects(
  tx: Db,
  effects: Effects,
  steps: Steps,
): Promise<{ notes: string[]; reachBrake?: string; admittedBrake?: string }> {
  const reclassed = effects.reclassed();
  const deletedGroups = deletedNames(steps.group);
  const stripped = effects.strippedBy(deletedGroups);
  const unmatched = effects.unmatched();
  const needsSizes = reclassed.length + stripped.length + unmatched.length > 0;
  const sizes = needsSizes ? await countNodesByStack(tx) : new Map<string | null, number>();
  const total = [...sizes.values()].reduce((sum, size) => sum + size, 0);
  const mayReachAdmitted = effects.before.groups.admitsAny && steps.group.length + steps.role.length > 0;
  const { notes, brake } = effectOnAdmitted(effects, mayReachAdmitted ? await recentlyAdmitted(tx) : []);
  notes.push(...admittedAfterDeletion(effects, deletedNames(steps.node)));
  // Groups are often seeded before any node is.
  if (unmatched.length > 0 && total + steps.node.length > 0) {
    notes.push(`${counted(unmatched.length, 'group matches', 'groups match')} no listed node: ${someOf(unmatched)}`);
  }
  const reachBrake =
    classBrakeReason(reclassed, steps.node, sizes) ?? deletedGroupsReason(deletedGroups, stripped.length, total);
  return { notes, reachBrake, admittedBrake: brake };
}

async function refuseAmbiguitiesOf(tx: Db, steps: Steps, roleNames: (string | null | undefined)[]): Promise<void> {
  const shared: Shared = { groups: await readGroups(tx), roles: new Map() };
  // A role can tie only with a group of its own priority.
  const meetsRoles = shared.groups.all.some(({ priority }) => priority === ROLE_PRIORITY);
  if (shared.groups.all.length === 0 || (steps.node.length === 0 && !meetsRoles)) return;
  const roles: Role[] = [];
  for (const name of new Set(meetsRoles ? roleNames : [])) {
    const role = name && (await findRecord(tx, 'role', name));
    if (role) roles.push(role);
  }
  refuseAmbiguities(new Effects({ ...shared, roles: byName(roles) }, steps, await membersOf(tx, steps)));
}

export function refuseAmbiguitiesOfNode(tx: Db, step: Step<Node>): Promise<void> {
  return refuseAmbiguitiesOf(tx, onlySteps({ node: [step] }), [step.before?.role, step.after?.role]);
}

export function refuseAmbiguitiesOfRole(tx: Db, step: Step<Role>): Promise<void> {
  return refuseAmbiguitiesOf(tx, onlySteps({ role: [step] }), [step.before?.name]);
}
