import { noSuchStack } from '../../core/errors/encapi-error.ts';
import { nameOf } from '../../core/model/records.ts';
import { enforceBrake, isSmallRetirement, retirementReason } from '../../core/plan/brake.ts';
import { describePlan } from '../../core/plan/describe.ts';
import { hasChanges } from '../../core/plan/plan-text.ts';
import { type Plan, type Retirement, StackRequest } from '../../core/schemas/stacks.ts';
import { storableTextProblem } from '../../core/validate/values.ts';
import { checkBody, parseBody } from '../json/request-body.ts';
import { forgetStack, recordApply } from '../store/last-applies.ts';
import { writeSteps } from '../store/records.ts';
import { stackSummaries } from '../store/stack-summaries.ts';
import { describeStack, readMark, storeMark } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import { changesetOf, readTransaction, type Write, writeTransaction } from '../store/transactions.ts';
import {
  checkRequest,
  propose,
  readStanding,
  refuseInvalid,
  type StackTarget,
  type Standing,
  stalePlan,
} from './proposal.ts';

// Applying and deleting a stack. Without `write`, each only says what it would do.

/** What the deletion of a stack lists of what it does. */
const LISTED_DELETIONS = 1000;

export function parseStackRequest(body: Uint8Array | undefined): StackRequest {
  const request = parseBody(body);
  checkBody(StackRequest, request, body?.length);
  return request as StackRequest;
}

export function inStackTransaction<Result>(
  db: Db,
  stack: string,
  write: Write | undefined,
  work: (tx: Db) => Promise<Result>,
): Promise<Result> {
  return write
    ? writeTransaction(db, { ...write, author: { ...write.author, stack } }, work)
    : readTransaction(db, work);
}

/** Makes a stack hold exactly the desired set, in one transaction. */
export async function reconcileStack(db: Db, target: StackTarget, request: StackRequest, write?: Write): Promise<Plan> {
  const { stack } = target;
  const problems = checkRequest(stack, request);
  problems.error(['mark'], storableTextProblem(request.mark ?? ''));
  refuseInvalid(problems);

  return inStackTransaction(db, stack, write, async (tx) => {
    if (request.basis && request.basis !== (await describeStack(tx, stack)).basis) throw stalePlan(stack);
    const standing = await readStanding(tx, stack, request.nodes.map(nameOf));
    const { warnings } = problems;
    const proposal = await propose(tx, target, standing, { desired: request, warnings, takeOver: request.take_over });
    const plan = describePlan(proposal, request.list_limit ?? Number.MAX_SAFE_INTEGER);
    if (!write) return { ...plan, mark: hasChanges(plan) ? undefined : await readMark(tx, stack) };

    enforceBrake(plan.brake, request.allow_mass_change === true);
    await writeSteps(tx, proposal.reconciliation.steps);
    if (request.take_over) await forgetStack(tx, stack);
    if (request.mark) await storeMark(tx, stack, request.mark);
    await recordApply(tx, stack, request.environments?.map(nameOf) ?? []);
    return { ...plan, changeset: await changesetOf(tx) };
  });
}

/**
 * Deletes the nodes and groups of a stack whoever holds it, gives up its definitions, and forgets it.
 * With `isBraked`, the brake holds however few they are.
 */
export async function retire(
  tx: Db,
  target: StackTarget,
  standing: Standing,
  options: Retirement & { isBraked?: boolean },
): Promise<Plan> {
  const proposal = await propose(tx, target, standing, { desired: { nodes: [] }, takeOver: true });
  const { steps } = proposal.reconciliation;
  const plan = describePlan(proposal, LISTED_DELETIONS);
  if (!options.isBraked && isSmallRetirement(steps.node)) plan.brake = proposal.admittedBrake;
  plan.brake ??= retirementReason(target.stack, plan.counts.reached);
  if (options.dry_run) return plan;
  enforceBrake(plan.brake, options.allow_mass_change === true);
  await writeSteps(tx, steps);
  await forgetStack(tx, target.stack);
  return { ...plan, changeset: await changesetOf(tx) };
}

export function deleteStack(db: Db, target: StackTarget, options: Retirement, write?: Write): Promise<Plan> {
  const { stack } = target;
  return inStackTransaction(db, stack, write, async (tx) => {
    if ((await stackSummaries(tx, stack)).length === 0) throw noSuchStack(stack);
    return retire(tx, target, await readStanding(tx, stack, []), options);
  });
}
