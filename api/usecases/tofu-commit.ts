import { decodeSet, type GivenSet } from '../../core/codec/records.ts';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { nameOf } from '../../core/model/records.ts';
import { enforceBrake } from '../../core/plan/brake.ts';
import { describePlan } from '../../core/plan/describe.ts';
import { mayDeleteNodes, RENAMED_KEY_ADVICE, unseenDriftRefusal } from '../../core/plan/holder.ts';
import { hasChanges, planSummary } from '../../core/plan/plan-text.ts';
import { mismatches } from '../../core/plan/verify.ts';
import type { Served } from '../../core/schemas/stacks.ts';
import type { TofuCommit, TofuOptions } from '../../core/schemas/tofu.ts';
import { counted, quote } from '../../core/text/display.ts';
import { decodePayload } from '../json/payload.ts';
import { forgetStack, recordApply } from '../store/last-applies.ts';
import { writeSteps } from '../store/records.ts';
import { describeStack, storeMark } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import type { Write } from '../store/transactions.ts';
import { inStackTransaction, retire } from './apply.ts';
import { isHolder, propose, readStoredStack, type StackTarget } from './proposal.ts';
import {
  checkedSet,
  givenSections,
  hasDrifted,
  hiding,
  readStackOfState,
  sensitiveFields,
  sensitiveIn,
} from './tofu-request.ts';

// What tofu's provisioners do. Each returns a line for its log.

const LISTED_MISMATCHES = 20;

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
  const { declared } = await hiding(sensitiveIn(payload), async () => checkedSet(stack, givenSections(payload)));
  return inStackTransaction(db, stack, write, async (tx) => {
    const current = await readStackOfState(tx, stack, request, payload);
    return hiding(await sensitiveFields(tx, payload, current), async () => {
      const proposal = await propose(tx, target, current, { declared, takeOver: options.take_over });
      const plan = describePlan(proposal, 0);
      if (request.late_basis === 'true' && hasDrifted(current) && hasChanges(plan)) throw unseenDriftRefusal(stack);
      enforceBrake(plan.brake, options.allow_mass_change === true);
      await writeSteps(tx, proposal.reconciliation.steps);
      if (current.former) await forgetStack(tx, current.former.stack);
      await storeMark(tx, stack, request.mark);
      const { basis } = await describeStack(tx, stack);
      const commit = { holder: request.state, basis, sensitive: payload.sensitive };
      await recordApply(tx, stack, declared.environments?.map(nameOf) ?? [], commit);
      return planSummary(plan, 'done');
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
  state: string,
  options: TofuOptions,
  write?: Write,
): Promise<string> {
  const { stack } = target;
  return inStackTransaction(db, stack, write, async (tx) => {
    const current = await readStoredStack(tx, stack, [], state);
    if (current.former) {
      const held = current.former.stack;
      const advice = `name that one and apply before the destroy, or first run: encapi stack delete ${held}`;
      throw new EncapiError('conflict', `this state holds stack ${quote(held)}, not ${quote(stack)}; ${advice}`);
    }
    if (!mayDeleteNodes(state, current.last?.holder ?? undefined)) {
      return `Stack ${stack}: no node is deleted, because this state does not hold it.`;
    }
    // A state of version 1 that has not been applied since may share its stack with another.
    const isBraked = !isHolder(current);
    const plan = await retire(tx, target, current, { ...options, dry_run: !write, isBraked });
    enforceBrake(plan.brake, options.allow_mass_change === true, RENAMED_KEY_ADVICE.inDestroy);
    return planSummary(plan, write ? 'done' : 'planned');
  });
}
