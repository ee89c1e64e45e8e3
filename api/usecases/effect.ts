import { createHash } from 'node:crypto';
import { refusal } from '../../core/errors/encapi-error.ts';
import { addressDoubts } from '../../core/match/doubts.ts';
import { type Groups, sentFieldsOf } from '../../core/match/groups.ts';
import type { KnownFacts } from '../../core/match/known-facts.ts';
import { ROLE_PRIORITY } from '../../core/model/layers.ts';
import { byName, type Node, type Role } from '../../core/model/records.ts';
import { newAmbiguities } from '../../core/plan/ambiguities.ts';
import { brakeReason, disruptedHosts, enforceBrake, type HostCounts, isMany } from '../../core/plan/brake.ts';
import { type Effect, effectOf, type HostEffect } from '../../core/plan/effect.ts';
import { factNotes } from '../../core/plan/fact-notes.ts';
import { createdCertnames } from '../../core/plan/new-certnames.ts';
import { admissionNotes, unmatchedNotes } from '../../core/plan/notes.ts';
import { rolesWithNewValues } from '../../core/plan/reconcile.ts';
import { nameOfStep, onlySteps, type Step, type Steps } from '../../core/plan/steps.ts';
import { type Shared, type Transition, transitionOf } from '../../core/plan/transition.ts';
import { knowing, readKnownFacts, withKnownFacts } from '../store/facts.ts';
import { passedOnLately, readGroups, unlistedAmong, unlistedAskers } from '../store/groups.ts';
import { countNodesByStack, eachNode, listNodes, nodesUsing } from '../store/nodes.ts';
import { findRecord } from '../store/records.ts';
import type { Db } from '../store/tables.ts';

// Reads the records that are needed to work out the effect of a write, before that write is made.

export function digest(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 32);
}

/** The nodes of the roles that change, and those that a changing group may match before or after. It needs a transaction. */
export async function membersOf(tx: Db, groups: Groups, steps: Steps): Promise<Node[]> {
  const roles = rolesWithNewValues(steps);
  if (steps.group.length === 0) return nodesUsing(tx, 'role', roles);
  const changing = groups.with(steps.group.flatMap(({ before, after }) => [before ?? [], after ?? []].flat()));
  const changingRoles = new Set<string | null>(roles);
  const members: Node[] = [];
  for await (const node of eachNode(tx, {})) {
    const isMember = changingRoles.has(node.role) || changing.mayMatch(node);
    // Only an unclear address leaves a doubt about a node that no changing group matches.
    if (isMember || addressDoubts(node, changing).length > 0) members.push(node);
  }
  return members;
}

/** False if the steps can reach only the hosts whose nodes they write. */
function reachesAnyHost(steps: Steps): boolean {
  return steps.group.length + rolesWithNewValues(steps).length > 0;
}

async function admittedInReach(tx: Db, groups: Groups, steps: Steps): Promise<string[]> {
  if (!groups.admitsAny) return [];
  return unlistedAskers(tx, reachesAnyHost(steps) ? undefined : createdCertnames(steps.node));
}

/** The facts of the hosts that the steps can reach, if a rule needs any before or after them. */
export async function factsInReach(tx: Db, groups: Groups, steps: Steps): Promise<Map<string, KnownFacts>> {
  const isNeeded =
    groups.sentFields.length > 0 || steps.group.some(({ after }) => after && sentFieldsOf(after).length > 0);
  if (!isNeeded) return new Map();
  return readKnownFacts(tx, reachesAnyHost(steps) ? undefined : steps.node.map(nameOfStep));
}

/**
 * Adds the unlisted hosts that a written rule on facts starts to admit, and those that the fallback answers for.
 * `unlistedThen` are nodes that count as unlisted, since the transition is from before their creation.
 */
export async function withStrangers(
  tx: Db,
  transition: Transition,
  steps: Steps,
  known: string[],
  unlistedThen: string[] = [],
): Promise<Transition> {
  const { before, after, admitted } = transition;
  if (steps.group.length === 0 || !after.groups.admitsOnFacts) return transition;
  const gained = known.filter((certname) => after.admitted(certname) && !before.admitted(certname));
  const passedOn = await unlistedAmong(tx, await passedOnLately(tx), unlistedThen);
  const all = new Set([...admitted, ...(await unlistedAmong(tx, gained, unlistedThen)), ...passedOn]);
  return { ...transition, admitted: [...all], passedOn: new Set(passedOn) };
}

export async function readEffect(
  tx: Db,
  shared: Shared,
  steps: Steps,
): Promise<{ transition: Transition; effect: Effect; notes: string[] }> {
  const admitted = await admittedInReach(tx, shared.groups, steps);
  const known = await factsInReach(tx, shared.groups, steps);
  const groups = knowing(shared.groups, known);
  const ofAskers = transitionOf({ ...shared, groups }, steps, await membersOf(tx, groups, steps), admitted);
  const transition = await withStrangers(tx, ofAskers, steps, [...known.keys()]);
  const effect = effectOf(transition);
  const unmatched = unmatchedNotes(transition, steps);
  // Groups are often seeded before any node is.
  const isEarly = unmatched.length > 0 && steps.node.length + (await listNodes(tx, { limit: 1 })).length === 0;
  const ofFacts = factNotes(transition, steps, effect, [...known.values()]);
  return {
    transition,
    effect,
    notes: [...ofFacts, ...admissionNotes(transition, effect), ...(isEarly ? [] : unmatched)],
  };
}

export async function readHostCounts(tx: Db, groups: Groups): Promise<HostCounts> {
  const askers = groups.admitsAny ? await unlistedAskers(tx) : [];
  const admitting = await withKnownFacts(tx, groups, askers);
  const admitted = askers.filter((name) => admitting.mayAdmit(name).length > 0);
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
  const groups = await withKnownFacts(tx, await readGroups(tx), [nameOfStep(step)]);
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
