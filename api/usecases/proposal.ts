import { decodeSet, type GivenSet } from '../../core/codec/records.ts';
import { EncapiError, refusal } from '../../core/errors/encapi-error.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { Problems, type Warning } from '../../core/errors/problem.ts';
import type { Groups } from '../../core/match/groups.ts';
import type { DeclaredSet } from '../../core/model/declarations.ts';
import { byName, KINDS, nameOf, OWNED_KINDS } from '../../core/model/records.ts';
import { allReasons, lostLayersReason, type RetainedLayers } from '../../core/plan/brake.ts';
import type { PlanInput } from '../../core/plan/describe.ts';
import { Effects } from '../../core/plan/effects.ts';
import { deletionRefusal, mayDeleteNodes, orphanRefusal } from '../../core/plan/holder.ts';
import { reconcile, type StoredRecords } from '../../core/plan/reconcile.ts';
import { deletedNames, nameOfStep, type Steps, takenNodes } from '../../core/plan/steps.ts';
import { environmentsGivenUp } from '../../core/plan/unused-environments.ts';
import { quote } from '../../core/text/display.ts';
import { checkAdmissionOrder } from '../../core/validate/admission-order.ts';
import { checkDeclaredSet, warnOfNearEnvironments } from '../../core/validate/declared-set.ts';
import { stackProblem } from '../../core/validate/names.ts';
import { readGroups } from '../store/groups.ts';
import { type LastApply, lastApplies } from '../store/last-applies.ts';
import { listNodes, nodesNamed } from '../store/nodes.ts';
import { listRecords } from '../store/records.ts';
import type { Db } from '../store/tables.ts';
import { removableEnvironments } from '../store/unused-environments.ts';
import { membersOf, refuseAmbiguities, reviewEffects } from './effects.ts';
import { refuseNodeConflicts } from './node-steps.ts';
import { refuseChangesOutside } from './stack-tokens.ts';

// Works out what it takes to make a stack hold a declared set, and refuses what may not be done. It writes nothing.

export interface StackTarget {
  stack: string;
  /** Set for a token of this one stack, which must not change what the nodes of other stacks get. */
  confined: boolean;
  /** By certname, for each node that the replica retains with values of a role or group. */
  retained: Map<string, RetainedLayers>;
}

/** What the server holds of a stack, as a tofu state or an apply without one finds it. */
export interface StoredStack {
  stored: StoredRecords;
  /** The same groups, ready for matching. */
  groups: Groups;
  state?: string;
  last?: LastApply;
  /** The stack that the state holds, if that is another one. The apply then renames it. */
  former?: LastApply;
}

/** Decodes a set of the right shape, and finds what is wrong with it. */
export function decodeRequest(stack: string, given: GivenSet): { declared: DeclaredSet; problems: Problems } {
  const problems = new Problems(LIMITS.listedProblems);
  const declared = decodeSet(given, problems);
  checkDeclaredSet(declared, problems);
  problems.error(['stack'], stackProblem(stack));
  return { declared, problems };
}

export function refuseInvalid({ errors, errorCount }: Pick<Problems, 'errors' | 'errorCount'>): void {
  if (errors.length > 0) throw refusal('invalid', errors, errorCount);
}

export function stalePlan(stack: string): EncapiError {
  const message = `stack ${quote(stack)} has changed on the server since this plan was made; plan again`;
  return new EncapiError('stale_plan', message);
}

/** `certnames` are the nodes that are declared. */
export async function readStoredStack(
  tx: Db,
  stack: string,
  certnames: string[],
  state?: string,
): Promise<StoredStack> {
  const applies = await lastApplies(tx, { stacks: [stack], holder: state });
  const last = applies.get(stack);
  const former = last?.holder === state ? undefined : [...applies.values()].find((other) => other !== last);
  const node = byName([
    ...(await listNodes(tx, { stack })),
    ...(former ? await listNodes(tx, { stack: former.stack }) : []),
  ]);
  const others = certnames.filter((certname) => !node.has(certname));
  for (const other of await nodesNamed(tx, others)) node.set(other.certname, other);
  const environment = await listRecords(tx, 'environment');
  const role = await listRecords(tx, 'role');
  const groups = await readGroups(tx);
  const stored = { environment: byName(environment), role: byName(role), group: byName(groups.all), node };
  return { stored, groups, state, last, former };
}

export function isHolder({ state, last }: StoredStack): boolean {
  return state !== undefined && last?.holder === state;
}

function refuseOrphans(stack: string, declared: DeclaredSet, { stored, former }: StoredStack): void {
  if (!former) return;
  for (const kind of OWNED_KINDS.toReversed()) {
    const names = new Set(declared[KINDS[kind].section]?.map(nameOf));
    const left = [...stored[kind].values()].filter((its) => its.stack === former.stack && !names.has(nameOf(its)));
    if (left.length > 0) throw orphanRefusal(former.stack, stack, kind, left.map(nameOf));
  }
}

function refuseDeletionsOfOthers(stack: string, steps: Steps, { state, last }: StoredStack): void {
  if (mayDeleteNodes(state, last?.holder ?? undefined)) return;
  for (const kind of OWNED_KINDS.toReversed()) {
    const deleted = deletedNames(steps[kind]);
    if (deleted.length > 0) throw deletionRefusal(stack, state, kind, deleted);
  }
}

function refuseShadowedAdmission(groups: Groups, steps: Steps): void {
  if (steps.group.length === 0) return;
  const problems = new Problems();
  checkAdmissionOrder(groups.all, problems, new Set(steps.group.map(nameOfStep)));
  if (problems.errors.length > 0) throw refusal('conflict', problems.errors);
}

interface ProposalRequest {
  declared: DeclaredSet;
  warnings?: Warning[];
  /** Lets the apply delete the nodes and groups of a stack that another state holds. */
  takeOver?: boolean | null;
  /** An outline holds guesses, so what it leaves ambiguous is not refused. */
  isOutline?: boolean;
}

export async function propose(
  tx: Db,
  { stack, confined, retained }: StackTarget,
  current: StoredStack,
  { declared, warnings = [], takeOver, isOutline }: ProposalRequest,
): Promise<PlanInput & { admittedBrake?: string }> {
  const { stored, groups, last, former } = current;
  refuseOrphans(stack, declared, current);
  const reconciliation = reconcile(stack, declared, stored, {
    former: former?.stack,
    isHolder: isHolder(current),
  });
  const { steps, conflicts } = reconciliation;
  if (conflicts.length > 0) throw refusal('owned_by_other_stack', conflicts);
  if (!takeOver) refuseDeletionsOfOthers(stack, steps, current);

  const members = await membersOf(tx, steps);
  const effects = new Effects({ roles: stored.role, groups }, steps, members);
  const listedBefore = (former ?? last)?.environments ?? [];
  const givenUp = environmentsGivenUp(declared, reconciliation, listedBefore, effects.after.groups.all);
  const removed = await removableEnvironments(tx, givenUp, [stack, former?.stack ?? stack], takenNodes(steps));
  steps.environment = [
    ...steps.environment.filter((step) => !removed.includes(nameOfStep(step))),
    ...removed.map((name) => ({ before: stored.environment.get(name) })),
  ];

  if (confined) await refuseChangesOutside(tx, stack, steps, members, groups.all);
  await refuseNodeConflicts(tx, steps.node);
  if (!isOutline) {
    refuseShadowedAdmission(effects.after.groups, steps);
    refuseAmbiguities(effects);
  }
  const near = new Problems();
  warnOfNearEnvironments(declared, [...stored.environment.keys()], near);
  const { notes, reachBrake, admittedBrake } = await reviewEffects(tx, effects, steps);
  return {
    stack,
    reconciliation: {
      ...reconciliation,
      brake: allReasons(lostLayersReason(steps, stored, retained), reconciliation.brake, reachBrake, admittedBrake),
    },
    effects,
    notes,
    admittedBrake,
    warnings: [...warnings, ...near.warnings],
  };
}
