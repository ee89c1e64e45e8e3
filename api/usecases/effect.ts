import { createHash } from 'node:crypto';
import { refusal } from '../../core/errors/encapi-error.ts';
import { addressDoubts } from '../../core/match/doubts.ts';
import { Groups } from '../../core/match/groups.ts';
import { ROLE_PRIORITY } from '../../core/model/layers.ts';
import { byName, type Node, type Role } from '../../core/model/records.ts';
import { newAmbiguities } from '../../core/plan/ambiguities.ts';
import { brakeReason, disruptedHosts, enforceBrake, type HostCounts, isMany } from '../../core/plan/brake.ts';
import { type Effect, effectOf, type HostEffect } from '../../core/plan/effect.ts';
import { createdCertnames } from '../../core/plan/new-certnames.ts';
import { admissionNotes, unmatchedNotes } from '../../core/plan/notes.ts';
import { rolesWithNewValues } from '../../core/plan/reconcile.ts';
import { onlySteps, type Step, type Steps } from '../../core/plan/steps.ts';
import { type Shared, type Transition, transitionOf } from '../../core/plan/transition.ts';
import { readGroups, unlistedAskers } from '../store/groups.ts';
import { countNodesByStack, eachNode, listNodes, nodesUsing } from '../store/nodes.ts';
import { findRecord } from '../store/records.ts';
import type { Db } from '../store/tables.ts';

// Reads the records that are needed to work out the effect of a write, before that write is made.

export function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 32);
}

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

async function admittedInReach(tx: Db, groups: Groups, steps: Steps): Promise<string[]> {
  if (!groups.admitsAny) return [];
  const reachesAny = steps.group.length + rolesWithNewValues(steps).length > 0;
  return unlistedAskers(tx, reachesAny ? undefined : createdCertnames(steps.node));
}

export async function readEffect(
  tx: Db,
  shared: Shared,
  steps: Steps,
): Promise<{ transition: Transition; effect: Effect; notes: string[] }> {
  const admitted = await admittedInReach(tx, shared.groups, steps);
  const transition = transitionOf(shared, steps, await membersOf(tx, steps), admitted);
  const effect = effectOf(transition);
  const unmatched = unmatchedNotes(transition, steps);
  // Groups are often seeded before any node is.
  const isEarly = unmatched.length > 0 && steps.node.length + (await listNodes(tx, { limit: 1 })).length === 0;
  return { transition, effect, notes: [...admissionNotes(transition, effect), ...(isEarly ? [] : unmatched)] };
}

export async function readHostCounts(tx: Db, groups: Groups): Promise<HostCounts> {
  const admitted = (groups.admitsAny ? await unlistedAskers(tx) : []).filter(
    (name) => groups.admitting(name).length > 0,
  );
  return { byStack: await countNodesByStack(tx), admitted: admitted.length };
}

/** Why the effect on these hosts needs the brake released, if it does. */
export async function readBrake(tx: Db, groups: Groups, hosts: HostEffect[]): Promise<string | undefined> {
  const disrupted = disruptedHosts(hosts);
  return isMany(disrupted.length, 0) ? brakeReason(disrupted, await readHostCounts(tx, groups)) : undefined;
}

/** Refuses a write that would leave it open what a node gets: by a tie, or by a doubt whether it is in a group. */
export function refuseAmbiguities(transition: Transition, steps: Steps): void {
  const problems = newAmbiguities(transition, steps);
  if (problems.length > 0) throw refusal('conflict', problems);
}

export async function refuseAmbiguitiesOfNode(tx: Db, step: Step<Node>): Promise<void> {
  const groups = await readGroups(tx);
  // A role can tie only with a group of its own priority.
  const meetsRoles = groups.all.some(({ priority }) => priority === ROLE_PRIORITY);
  const roles: Role[] = [];
  for (const name of new Set(meetsRoles ? [step.before?.role, step.after?.role] : [])) {
    const role = name && (await findRecord(tx, 'role', name));
    if (role) roles.push(role);
  }
  const steps = onlySteps({ node: [step] });
  refuseAmbiguities(transitionOf({ groups, roles: byName(roles) }, steps, []), steps);
}

/** For the write of a single role, which has no plan. */
export async function refuseEffectOfRole(tx: Db, step: Step<Role>, isReleased: boolean): Promise<void> {
  const groups = await readGroups(tx);
  const steps = onlySteps({ role: [step] });
  const { transition, effect } = await readEffect(
    tx,
    { groups, roles: byName(step.before ? [step.before] : []) },
    steps,
  );
  refuseAmbiguities(transition, steps);
  enforceBrake(await readBrake(tx, groups, effect.hosts), isReleased);
}
