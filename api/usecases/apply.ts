import { EncapiError, noSuchStack } from '../../core/errors/encapi-error.ts';
import { nameOf } from '../../core/model/records.ts';
import { describePlan, type PlanInput } from '../../core/plan/describe.ts';
import { refuseChanges } from '../../core/plan/holder.ts';
import { isOlder, markOf } from '../../core/plan/marks.ts';
import { withLateValues } from '../../core/plan/outline.ts';
import { type Plan, type Retirement, StackRequest } from '../../core/schemas/stacks.ts';
import { quote } from '../../core/text/display.ts';
import { checkBody, parseBody } from '../json/request-body.ts';
import { microsecondsNow } from '../store/clock.ts';
import { stackSummaries } from '../store/stack-summaries.ts';
import { describeStack } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import { changesetOf, readTransaction, type Write, writeTransaction } from '../store/transactions.ts';
import { commit, retire } from './commit.ts';
import { checkedOutline, decodedSet } from './desired-set.ts';
import { bindingFor, propose, type StackTarget } from './proposal.ts';
import { isHolder, readStoredStack, type StateClaim, type StoredStack } from './stored-stack.ts';

// Applying and deleting a stack. Without `write`, each only says what it would do.

/** The deletion of a stack lists at most this many of its changes. */
const LISTED_DELETIONS = 1000;

export function inStackTransaction<Result>(
  db: Db,
  stack: string | undefined,
  write: Write | undefined,
  work: (tx: Db) => Promise<Result>,
): Promise<Result> {
  return write
    ? writeTransaction(db, { ...write, author: { ...write.author, stack } }, work)
    : readTransaction(db, work);
}

export async function requireBasis(tx: Db, stack: string, basis: string): Promise<void> {
  if (basis === (await describeStack(tx, stack)).basis) return;
  const message = `stack ${quote(stack)} has changed on the server since this plan was made; plan again`;
  throw new EncapiError('stale_plan', message);
}

function claimOf({ id, commit }: NonNullable<StackRequest['state']>): StateClaim {
  return { id, isBehind: ({ mark }) => Boolean(commit) && isOlder(commit, mark) };
}

/** Makes a stack hold exactly the desired set, in one transaction. */
export async function reconcileStack(db: Db, target: StackTarget, body?: Uint8Array, write?: Write): Promise<Plan> {
  const { stack } = target;
  const request = parseBody(body) as StackRequest;
  checkBody(StackRequest, request, body?.length);
  const { state, unknown } = request;
  if (write && unknown?.length) throw new EncapiError('bad_request', 'only a plan may have unknown values');
  const known = unknown?.length ? undefined : decodedSet(stack, request);
  const claim = state ? claimOf(state) : undefined;

  return inStackTransaction(db, stack, write, async (tx) => {
    if (request.basis) await requireBasis(tx, stack, request.basis);
    const current = await readStoredStack(tx, stack, request.nodes.map(nameOf), claim);
    const set = known ?? checkedOutline(stack, withLateValues(request, unknown ?? []), current.stored);
    const proposal = await propose(tx, target, current, { ...set, takeOver: request.take_over });
    const plan = describePlan(proposal, request.list_limit ?? Number.MAX_SAFE_INTEGER);
    if (!write) return { ...plan, effect: bindingFor(proposal, set.outline) };

    const mark = state ? markOf(await microsecondsNow(tx), stack) : undefined;
    await commit(tx, current, proposal, { ...request, declared: set.declared, mark });
    return { ...plan, commit: mark, changeset: await changesetOf(tx) };
  });
}

/** What it takes to delete the nodes and groups of a stack, whoever holds it, and to give up its definitions. */
export function proposeRetirement(
  tx: Db,
  target: StackTarget,
  current: StoredStack,
  accountedFor?: Set<string>,
): Promise<PlanInput> {
  return propose(tx, target, current, {
    declared: { nodes: [] },
    warnings: [],
    takeOver: true,
    isRetirement: true,
    accountedFor,
  });
}

export function deleteStack(db: Db, target: StackTarget, options: Retirement, write?: Write): Promise<Plan> {
  const { stack } = target;
  return inStackTransaction(db, stack, write, async (tx) => {
    if ((await stackSummaries(tx, stack)).length === 0) throw noSuchStack(stack);
    const current = await readStoredStack(
      tx,
      stack,
      [],
      options.state ? claimOf({ id: options.state, commit: options.commit }) : undefined,
    );
    const proposal = await proposeRetirement(tx, target, current);
    if (current.state && !isHolder(current)) refuseChanges(stack, current.state, proposal.steps);
    const plan = describePlan(proposal, LISTED_DELETIONS);
    if (!write) return { ...plan, effect: bindingFor(proposal) };
    await retire(tx, proposal, options);
    return { ...plan, changeset: await changesetOf(tx) };
  });
}
