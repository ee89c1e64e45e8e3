import { EncapiError } from '../../core/errors/encapi-error.ts';
import { nameOf } from '../../core/model/records.ts';
import { enforceBrake } from '../../core/plan/brake.ts';
import { describePlan } from '../../core/plan/describe.ts';
import { mayDeleteNodes, RENAMED_KEY_ADVICE, unseenDriftRefusal } from '../../core/plan/holder.ts';
import { hasChanges, planSummary } from '../../core/plan/plan-text.ts';
import { mismatches } from '../../core/plan/verify.ts';
import type { DesiredSet, Served } from '../../core/schemas/stacks.ts';
import type { TofuCommit, TofuOptions } from '../../core/schemas/tofu.ts';
import { counted, quote } from '../../core/text/display.ts';
import { decodePayload } from '../json/payload.ts';
import { forgetStack, recordApply } from '../store/last-applies.ts';
import { writeSteps } from '../store/records.ts';
import { describeStack, storeMark } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import type { Write } from '../store/transactions.ts';
import { inStackTransaction, retire } from './apply.ts';
import { isHolder, propose, readStanding, type StackTarget } from './proposal.ts';
import {
  checkedSet,
  declaredSections,
  hasDrifted,
  hiding,
  sensitiveFields,
  sensitiveIn,
  standingOfState,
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
  const { desired } = await hiding(sensitiveIn(payload), async () => checkedSet(stack, declaredSections(payload)));
  return inStackTransaction(db, stack, write, async (tx) => {
    const standing = await standingOfState(tx, stack, request, payload);
    return hiding(await sensitiveFields(tx, payload, standing), async () => {
      const proposal = await propose(tx, target, standing, { desired, takeOver: options.take_over });
      const plan = describePlan(proposal, 0);
      if (request.late_basis === 'true' && hasDrifted(standing) && hasChanges(plan)) throw unseenDriftRefusal(stack);
      enforceBrake(plan.brake, options.allow_mass_change === true);
      await writeSteps(tx, proposal.reconciliation.steps);
      if (standing.former) await forgetStack(tx, standing.former.stack);
      await storeMark(tx, stack, request.mark);
      const { basis } = await describeStack(tx, stack);
      const commit = { holder: request.state, basis, sensitive: payload.sensitive };
      await recordApply(tx, stack, desired.environments?.map(nameOf) ?? [], commit);
      return planSummary(plan, 'done');
    });
  });
}

/** Compares what a replica serves after a commit with what was declared. */
export function verifyForTofu(encoded: string, served: Served): string {
  const payload = decodePayload(encoded);
  const desired = { nodes: [], ...declaredSections(payload) } as DesiredSet;
  const wrong = mismatches(desired, served);
  if (wrong.length === 0) return `Verified ${counted(desired.nodes.length, 'node')}.`;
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
    const standing = await readStanding(tx, stack, [], state);
    if (standing.former) {
      const held = standing.former.stack;
      const advice = `name that one and apply before the destroy, or first run: encapi stack delete ${held}`;
      throw new EncapiError('conflict', `this state holds stack ${quote(held)}, not ${quote(stack)}; ${advice}`);
    }
    if (!mayDeleteNodes(state, standing.last?.holder ?? undefined)) {
      return `Stack ${stack}: no node is deleted, because this state does not hold it.`;
    }
    // A state of release 0.1.0 that has not been applied since may share its stack with another.
    const isBraked = !isHolder(standing);
    const plan = await retire(tx, target, standing, { ...options, dry_run: !write, isBraked });
    enforceBrake(plan.brake, options.allow_mass_change === true, RENAMED_KEY_ADVICE.inDestroy);
    return planSummary(plan, write ? 'done' : 'planned');
  });
}
