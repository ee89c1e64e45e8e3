import { refusal } from '../../core/errors/encapi-error.ts';
import { Problems } from '../../core/errors/problem.ts';
import type { Groups } from '../../core/match/groups.ts';
import type { DeclaredSet } from '../../core/model/declarations.ts';
import { isDisruptive } from '../../core/model/impact.ts';
import { KIND_NAMES, KINDS, nameOf, OWNED_KINDS } from '../../core/model/records.ts';
import { type BoundWrite, bindingOf } from '../../core/plan/binding.ts';
import { allReasons } from '../../core/plan/brake.ts';
import type { PlanInput } from '../../core/plan/describe.ts';
import { type HostEffect, isWritten } from '../../core/plan/effect.ts';
import {
  heldRecordsRefusal,
  mayChange,
  orphanRefusal,
  refuseChanges,
  refuseStatelessApply,
} from '../../core/plan/holder.ts';
import { overrideNotes } from '../../core/plan/notes.ts';
import { certaintyOf, type Outline } from '../../core/plan/outline.ts';
import { type Reconciliation, reconcile } from '../../core/plan/reconcile.ts';
import { nameOfStep, type Steps, takenNodes, writtenBy } from '../../core/plan/steps.ts';
import type { Transition } from '../../core/plan/transition.ts';
import { environmentsGivenUp } from '../../core/plan/unused-environments.ts';
import { checkAdmissionOrder } from '../../core/validate/admission-order.ts';
import { checkFactPathCount } from '../../core/validate/groups.ts';
import { nearNames } from '../../core/validate/near-names.ts';
import { heldNames } from '../store/holds.ts';
import type { Db } from '../store/tables.ts';
import { removableEnvironments } from '../store/unused-environments.ts';
import type { CheckedSet } from './desired-set.ts';
import { digest, readBrake, refuseAmbiguities } from './effect.ts';
import { refuseNodeConflicts } from './node-steps.ts';
import { refuseSettlingOutside } from './stack-tokens.ts';
import { isHolder, readHeirs, type StoredStack } from './stored-stack.ts';
import { readAllowedEffect, type WriteLimits } from './write-limits.ts';

// Works out what it takes to make a stack hold a declared set, and refuses what may not be done. It writes nothing.

export interface StackTarget extends WriteLimits {
  stack: string;
}

export interface ProposalRequest extends CheckedSet {
  /** Lets the apply change a stack that another state holds. */
  takeOver?: boolean | null;
  /** Set for the deletion of the whole stack, which is meant to empty it. */
  isRetirement?: boolean;
  /** Hosts that the brake has counted for other writes of the same run, or that the run has created. */
  accountedFor?: Set<string>;
  /** The roles and environments that other resources of the same plan declare. */
  meant?: { role: string[]; environment: string[] };
}

function refuseOrphans(stack: string, declared: DeclaredSet, { stored, former }: StoredStack): void {
  if (!former) return;
  for (const kind of OWNED_KINDS.toReversed()) {
    const names = new Set(declared[KINDS[kind].section]?.map(nameOf));
    const left = [...stored[kind].values()].filter((its) => its.stack === former.stack && !names.has(nameOf(its)));
    if (left.length > 0) throw orphanRefusal(former.stack, stack, kind, left.map(nameOf));
  }
}

function refuseTakingOver(stack: string, steps: Steps, { state, last, former, stored }: StoredStack): void {
  const holder = last?.holder;
  const isTaken = (): boolean =>
    Boolean(holder) || KIND_NAMES.some((kind) => [...stored[kind].values()].some((its) => its.stack === stack));
  if (!state && holder) refuseStatelessApply(stack, holder, steps);
  else if (state?.isBehind) refuseChanges(former?.stack ?? stack, state, steps);
  else if (state && !mayChange(state, holder) && isTaken()) refuseChanges(stack, state, steps);
}

/** What no single stack shows: an admission that another hides, and the number of paths that rules read. */
function refuseGroupConflicts(groups: Groups, steps: Steps): void {
  if (steps.group.length === 0) return;
  const problems = new Problems();
  checkAdmissionOrder(groups.all, problems, new Set(steps.group.map(nameOfStep)));
  if (steps.group.some(({ after }) => after)) checkFactPathCount(groups.all, problems);
  if (problems.errors.length > 0) throw refusal('conflict', problems.errors);
}

/** A record that a resource of the provider holds is not for an apply to take. None is in a stack that is applied as a whole. */
async function refuseHeldRecords(
  tx: Db,
  stack: string,
  { steps, unchanged }: Reconciliation,
  { last }: StoredStack,
): Promise<void> {
  for (const kind of KIND_NAMES.toReversed()) {
    const records = [...steps[kind].flatMap(({ before }) => before ?? []), ...(kind === 'node' ? unchanged : [])];
    const names = records.filter((record) => !last || record.stack !== stack).map(nameOf);
    const held = await heldNames(tx, kind, names);
    if (held.length > 0) throw heldRecordsRefusal(stack, kind, held);
  }
}

/** Refuses steps that leave it open what a host gets, or that conflict with the nodes that are stored. */
export async function refuseConflicts(
  tx: Db,
  transition: Transition,
  steps: Steps,
  hasGuesses: boolean,
): Promise<void> {
  await refuseNodeConflicts(tx, steps.node);
  // Nothing is refused that may rest on a guess. The commit checks it all.
  if (hasGuesses) return;
  refuseGroupConflicts(transition.after.groups, steps);
  refuseAmbiguities(transition, steps);
}

export async function reconcileStored(
  tx: Db,
  stack: string,
  declared: DeclaredSet,
  current: StoredStack,
): Promise<Reconciliation> {
  const heirs = await readHeirs(tx, stack, declared, current);
  return reconcile(stack, declared, current.stored, {
    former: current.former?.stack,
    isHolder: isHolder(current),
    lost: current.unsettled,
    heirOf: (key) => heirs.get(digest(key)),
  });
}

export async function propose(
  tx: Db,
  target: StackTarget,
  current: StoredStack,
  { declared, warnings, outline, takeOver, isRetirement, accountedFor, meant }: ProposalRequest,
): Promise<PlanInput> {
  const { stack } = target;
  const { stored, groups, last, former } = current;
  refuseOrphans(stack, declared, current);
  const reconciliation = await reconcileStored(tx, stack, declared, current);
  const { steps, conflicts, unchanged, emptying } = reconciliation;
  if (conflicts.length > 0) throw refusal('owned_by_other_stack', conflicts);
  const slips = nearNames(declared, stored, meant);
  if (slips.length > 0) throw refusal('invalid', slips);

  if (target.tokenStacks) await refuseSettlingOutside(tx, target.tokenStacks, current.unsettled, groups);
  const { transition, effect, notes } = await readAllowedEffect(tx, target, { roles: stored.role, groups }, steps);
  const groupsAfter = transition.after.groups;
  const listedBefore = (former ?? last)?.environments ?? [];
  const givenUp = environmentsGivenUp(declared, reconciliation, listedBefore, groupsAfter.all);
  const removed = await removableEnvironments(tx, givenUp, [stack, former?.stack ?? stack], takenNodes(steps));
  steps.environment = [
    ...steps.environment.filter((step) => !removed.includes(nameOfStep(step))),
    ...removed.map((name) => ({ before: stored.environment.get(name) })),
  ];

  if (!takeOver) {
    await refuseHeldRecords(tx, stack, reconciliation, current);
    refuseTakingOver(stack, steps, current);
  }
  await refuseConflicts(tx, transition, steps, outline !== undefined);
  const isCertain = outline ? certaintyOf(outline, [...groups.all, ...groupsAfter.all]) : () => true;
  const emptied = isRetirement || outline?.leftOut ? undefined : emptying;
  const isEmptiedOut = (host: HostEffect): boolean => Boolean(emptied) && host.impact === 'deleted' && isWritten(host);
  const counted = effect.hosts.filter(
    (host) => isDisruptive(host.impact) && isCertain(host) && !isEmptiedOut(host) && !accountedFor?.has(host.certname),
  );
  const brake = allReasons(emptied, await readBrake(tx, groups, counted));
  const kept = [...unchanged, ...writtenBy(steps.node)];
  return {
    stack,
    former: former?.stack,
    steps,
    effect,
    unchanged: unchanged.length,
    notes: [...notes, ...overrideNotes(kept)],
    warnings,
    brake,
  };
}

/** What a plan gives out as its `effect`. */
export function bindingFor(write: Omit<BoundWrite, 'digest'>, outline?: Outline): string {
  const partly = outline?.leftOut ? 'part' : 'names';
  return bindingOf({ ...write, digest }, outline ? partly : 'all');
}
