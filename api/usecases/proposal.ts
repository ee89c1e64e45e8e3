import { EncapiError, refusal } from '../../core/errors/encapi-error.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { Problems, type Warning } from '../../core/errors/problem.ts';
import { byName, nameOf } from '../../core/model/records.ts';
import { lostDefaultsReason } from '../../core/plan/brake.ts';
import type { PlanInput } from '../../core/plan/describe.ts';
import { deletionRefusal, mayDeleteNodes, orphanRefusal } from '../../core/plan/holder.ts';
import { reconcile, rolesWithNewDefaults, type StoredRecords } from '../../core/plan/reconcile.ts';
import { deletedNames, nameOfStep, takenNodes } from '../../core/plan/steps.ts';
import { environmentsGivenUp } from '../../core/plan/unused-environments.ts';
import type { DesiredSet } from '../../core/schemas/stacks.ts';
import { quote } from '../../core/text/display.ts';
import { checkDesiredSet, warnOfNearEnvironments } from '../../core/validate/desired-set.ts';
import { stackProblem } from '../../core/validate/names.ts';
import { type LastApply, lastApplies, removableEnvironments } from '../store/last-applies.ts';
import { listNodes, nodesNamed, nodesUsing } from '../store/nodes.ts';
import { listRecords } from '../store/records.ts';
import type { Db } from '../store/tables.ts';
import { refuseChangesOutside } from './stack-tokens.ts';

// Works out what it takes to make a stack hold a desired set, and refuses what may not be done. It writes nothing.

export interface StackTarget {
  stack: string;
  /** Set for a token of this one stack, which must not change what the nodes of other stacks get. */
  confined: boolean;
  /** The role of each node that the replica retains with role defaults, by certname. */
  retained: Map<string, string>;
}

/** What the server holds of a stack, as a tofu state or an apply without one finds it. */
export interface Standing {
  stored: StoredRecords;
  state?: string;
  last?: LastApply;
  /** The stack that the state holds, if that is another one. The apply then renames it. */
  former?: LastApply;
}

export function checkRequest(stack: string, desired: DesiredSet): Problems {
  const problems = checkDesiredSet(desired, new Problems(LIMITS.listedProblems));
  problems.error(['stack'], stackProblem(stack));
  return problems;
}

export function refuseInvalid({ errors, errorCount }: Pick<Problems, 'errors' | 'errorCount'>): void {
  if (errors.length > 0) throw refusal('invalid', errors, errorCount);
}

export function stalePlan(stack: string): EncapiError {
  return new EncapiError(
    'stale_plan',
    `stack ${quote(stack)} has changed on the server since this plan was made; plan again`,
  );
}

/** `certnames` are the nodes that are declared. */
export async function readStanding(tx: Db, stack: string, certnames: string[], state?: string): Promise<Standing> {
  const applies = await lastApplies(tx, { stacks: [stack], holder: state });
  const last = applies.get(stack);
  const former = last?.holder === state ? undefined : [...applies.values()].find((other) => other !== last);
  const node = byName([
    ...(await listNodes(tx, { stack })),
    ...(former ? await listNodes(tx, { stack: former.stack }) : []),
  ]);
  const others = certnames.filter((certname) => !node.has(certname));
  for (const other of await nodesNamed(tx, others)) node.set(other.certname, other);
  const [environment, role] = [await listRecords(tx, 'environment'), await listRecords(tx, 'role')];
  return { stored: { environment: byName(environment), role: byName(role), node }, state, last, former };
}

export function isHolder({ state, last }: Standing): boolean {
  return state !== undefined && last?.holder === state;
}

function refuseOrphans(stack: string, desired: DesiredSet, { stored, former }: Standing): void {
  if (!former) return;
  const declared = new Set(desired.nodes.map(nameOf));
  const left = [...stored.node.values()].filter((node) => node.stack === former.stack && !declared.has(node.certname));
  if (left.length > 0) throw orphanRefusal(former.stack, stack, left.map(nameOf));
}

/** With `takeOver`, it may delete the nodes of a stack that another state holds. */
export async function propose(
  tx: Db,
  { stack, confined, retained }: StackTarget,
  standing: Standing,
  { desired, warnings = [], takeOver }: { desired: DesiredSet; warnings?: Warning[]; takeOver?: boolean | null },
): Promise<PlanInput> {
  const { stored, state, last, former } = standing;
  refuseOrphans(stack, desired, standing);
  const reconciliation = reconcile(stack, desired, stored, {
    former: former?.stack,
    isHolder: isHolder(standing),
  });
  const { steps, conflicts } = reconciliation;
  if (conflicts.length > 0) throw refusal('owned_by_other_stack', conflicts);
  const deleted = deletedNames(steps.node);
  if (deleted.length > 0 && !takeOver && !mayDeleteNodes(state, last?.holder ?? undefined)) {
    throw deletionRefusal(stack, state, deleted);
  }

  const givenUp = environmentsGivenUp(desired, reconciliation, (former ?? last)?.environments ?? []);
  const removed = await removableEnvironments(tx, givenUp, [stack, former?.stack ?? stack], takenNodes(steps));
  steps.environment = [
    ...steps.environment.filter((step) => !removed.includes(nameOfStep(step))),
    ...removed.map((name) => ({ before: stored.environment.get(name) })),
  ];

  const members = await nodesUsing(tx, 'role', rolesWithNewDefaults(steps));
  if (confined) await refuseChangesOutside(tx, stack, steps, members);
  const near = new Problems();
  warnOfNearEnvironments(desired, [...stored.environment.keys()], near);
  const reasons = [lostDefaultsReason(steps, stored.role, retained), reconciliation.brake].filter(Boolean);
  return {
    stack,
    reconciliation: { ...reconciliation, brake: reasons.join('. Also, ') || undefined },
    roles: stored.role,
    members,
    warnings: [...warnings, ...near.warnings],
  };
}
