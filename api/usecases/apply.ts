import { noSuchStack } from '../../core/errors/encapi-error.ts';
import { nameOf } from '../../core/model/records.ts';
import { enforceBrake, isSmallRetirement, retirementReason } from '../../core/plan/brake.ts';
import { describePlan } from '../../core/plan/describe.ts';
import { type Plan, type Retirement, StackRequest } from '../../core/schemas/stacks.ts';
import { checkBody, parseBody } from '../json/request-body.ts';
import { forgetStack, recordApply } from '../store/last-applies.ts';
import { writeSteps } from '../store/records.ts';
import { stackSummaries } from '../store/stack-summaries.ts';
import { describeStack } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import { changesetOf, readTransaction, type Write, writeTransaction } from '../store/transactions.ts';
import type { StackTarget, StoredStack } from './proposal.ts';
import { decodeRequest, propose, readStoredStack, refuseInvalid, stalePlan } from './proposal.ts';

// Applying and deleting a stack. Without `write`, each only says what it would do.

/** The deletion of a stack lists at most this many of its changes. */
const LISTED_DELETIONS = 1000;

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
export async function reconcileStack(db: Db, target: StackTarget, body?: Uint8Array, write?: Write): Promise<Plan> {
  const { stack } = target;
  const request = parseBody(body) as StackRequest;
  checkBody(StackRequest, request, body?.length);
  const { declared, problems } = decodeRequest(stack, request);
  refuseInvalid(problems);

  return inStackTransaction(db, stack, write, async (tx) => {
    if (request.basis && request.basis !== (await describeStack(tx, stack)).basis) throw stalePlan(stack);
    const current = await readStoredStack(tx, stack, request.nodes.map(nameOf));
    const { warnings } = problems;
    const proposal = await propose(tx, target, current, { declared, warnings, takeOver: request.take_over });
    const plan = describePlan(proposal, request.list_limit ?? Number.MAX_SAFE_INTEGER);
    if (!write) return plan;

    enforceBrake(plan.brake, request.allow_mass_change === true);
    await writeSteps(tx, proposal.reconciliation.steps);
    if (request.take_over) await forgetStack(tx, stack);
    await recordApply(tx, stack, request.environments?.map(nameOf) ?? []);
    return { ...plan, changeset: await changesetOf(tx) };
  });
}

/**
 * Deletes the nodes and groups of a stack whoever holds it, gives up its definitions, and forgets it.
 * With `isBraked`, the brake holds even for a small stack.
 */
export async function retire(
  tx: Db,
  target: StackTarget,
  current: StoredStack,
  options: Retirement & { isBraked?: boolean },
): Promise<Plan> {
  const proposal = await propose(tx, target, current, { declared: { nodes: [] }, takeOver: true });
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
    return retire(tx, target, await readStoredStack(tx, stack, []), options);
  });
}
