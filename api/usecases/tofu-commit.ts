import { decodeSet, type GivenSet } from '../../core/codec/records.ts';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { coverageOf, NOTHING_SHOWN, refuseUnplannedDestroy } from '../../core/plan/binding.ts';
import { enforceBrake } from '../../core/plan/brake.ts';
import { describePlan } from '../../core/plan/describe.ts';
import { emptiedStackReason } from '../../core/plan/emptied-stack.ts';
import { mayChange } from '../../core/plan/holder.ts';
import { saysBehind } from '../../core/plan/marks.ts';
import { planSummary } from '../../core/plan/plan-text.ts';
import { mismatches } from '../../core/plan/verify.ts';
import type { Served } from '../../core/schemas/stacks.ts';
import type { TofuCommit, TofuOptions } from '../../core/schemas/tofu.ts';
import { counted, quote } from '../../core/text/display.ts';
import { decodePayload } from '../json/payload.ts';
import { committedNodes } from '../store/last-applies.ts';
import type { Db } from '../store/tables.ts';
import type { Write } from '../store/transactions.ts';
import { inStackTransaction, proposeRetirement, requireBasis } from './apply.ts';
import { type Consent, commit, retire } from './commit.ts';
import { checkedSet } from './desired-set.ts';
import { propose, type StackTarget } from './proposal.ts';
import { isHolder, readStoredStack, type StoredStack } from './stored-stack.ts';
import { certnamesIn, givenSections, hiding, partsOfBasis, sensitiveFields, sensitiveIn } from './tofu-request.ts';

// What tofu's provisioners do. Each returns a line for its log.

const LISTED_MISMATCHES = 20;

/** When `lifetime` is replaced, or the key of a module of an earlier release is renamed, one apply destroys the old state and commits the new one, in either order. */
function followsDestroy(stack: string, { basis, state }: TofuCommit, { last, stored }: StoredStack): boolean {
  const plannedHolder = partsOfBasis(basis).holder;
  return (
    !last &&
    Boolean(plannedHolder) &&
    plannedHolder !== state &&
    ![...stored.node.values()].some((node) => node.stack === stack)
  );
}

/** A plan that showed all of the effect has passed the brake too. Any other holds only while the stack is as it found it. */
async function consentOf(tx: Db, stack: string, request: TofuCommit, current: StoredStack): Promise<Consent> {
  if (followsDestroy(stack, request, current)) return { effect: NOTHING_SHOWN };
  const effect = request.late_basis === 'true' ? NOTHING_SHOWN : request.effect;
  if (effect && coverageOf(effect) === 'all') return { effect, allow_mass_change: true };
  await requireBasis(tx, stack, partsOfBasis(request.basis).basis);
  return { effect };
}

/** Applies the set, and makes the state the holder of the stack. */
export async function commitForTofu(
  db: Db,
  target: StackTarget,
  request: TofuCommit,
  options: TofuOptions,
  write: Write,
): Promise<string> {
  const { stack } = target;
  const payload = decodePayload(request.payload);
  const set = await hiding(sensitiveIn(payload), async () => checkedSet(stack, givenSections(payload)));
  return inStackTransaction(db, stack, write, async (tx) => {
    const current = await readStoredStack(tx, stack, certnamesIn(payload), { id: request.state, isBehind: saysBehind });
    return hiding(await sensitiveFields(tx, payload, current), async () => {
      const proposal = await propose(tx, { ...target, sensitive: payload.sensitive }, current, {
        ...set,
        takeOver: options.take_over,
      });
      const consent = await consentOf(tx, stack, request, current);
      const { declared } = set;
      await commit(tx, current, proposal, {
        ...options,
        ...consent,
        declared,
        mark: request.mark,
        sensitive: payload.sensitive,
      });
      return planSummary(describePlan(proposal, 0), 'done');
    });
  });
}

/** Compares what a replica serves after a commit with what was declared. */
export function verifyForTofu(encoded: string, served: Served): string {
  const payload = decodePayload(encoded);
  const declared = decodeSet({ nodes: [], ...givenSections(payload) } as object as GivenSet);
  const wrong = mismatches(declared, decodeSet(served));
  if (wrong.length === 0) return `Verified ${counted(declared.nodes.length, 'node')}.`;
  const sensitive = sensitiveIn(payload);
  throw new EncapiError(
    'conflict',
    `the commit is stored, but the server does not serve ${counted(wrong.length, 'node')} as declared`,
    wrong.slice(0, LISTED_MISMATCHES).map((message) => ({ path: [], message: sensitive.inText(message) })),
  );
}

/** Deletes the stack if the state holds it. Without `write`, it only refuses what that would refuse. */
export function destroyForTofu(
  db: Db,
  target: StackTarget,
  id: string,
  options: TofuOptions,
  write?: Write,
): Promise<string> {
  const { stack } = target;
  return inStackTransaction(db, stack, write, async (tx) => {
    // The guard runs before the state has reported its mark.
    const current = await readStoredStack(tx, stack, [], { id, isBehind: write && saysBehind });
    if (current.former) {
      const held = current.former.stack;
      const advice = `name that one and apply before the destroy, or first run: encapi stack delete ${held}`;
      throw new EncapiError('conflict', `this state holds stack ${quote(held)}, not ${quote(stack)}; ${advice}`);
    }
    if (!mayChange(current.state ?? { id }, current.last?.holder)) {
      return `Stack ${stack}: no node is deleted, because this state does not hold it.`;
    }
    const proposal = await proposeRetirement(tx, target, current);
    const plan = describePlan(proposal, 0);
    refuseUnplannedDestroy(
      stack,
      proposal.effect,
      isHolder(current) ? (await committedNodes(tx, stack)).certnames : undefined,
    );
    // A state of version 1 that has not been applied since may share its stack with another.
    const emptying = isHolder(current)
      ? undefined
      : emptiedStackReason(stack, { node: plan.counts.delete, group: 0 }, proposal.steps);
    enforceBrake(plan.brake ?? emptying, options.allow_mass_change === true);
    if (write) await retire(tx, proposal, options);
    return planSummary(plan, write ? 'done' : 'planned');
  });
}
