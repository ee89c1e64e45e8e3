import { randomUUID } from 'node:crypto';
import { EncapiError, refusal } from '../../core/errors/encapi-error.ts';
import { describePlan } from '../../core/plan/describe.ts';
import { effectOf } from '../../core/plan/effect.ts';
import { RELEASED_STATE } from '../../core/plan/holder.ts';
import { objectionToTaking, PROVIDER_STATE, partingWith, requireHold } from '../../core/plan/holds.ts';
import { markOf } from '../../core/plan/marks.ts';
import { withLateValues } from '../../core/plan/outline.ts';
import { onlySteps } from '../../core/plan/steps.ts';
import { transitionOf } from '../../core/plan/transition.ts';
import type { ResourceChange, ResourceChanges } from '../../core/schemas/resources.ts';
import { stackProblem } from '../../core/validate/names.ts';
import { microsecondsNow } from '../store/clock.ts';
import { dropHolds, keepHandoversOpen } from '../store/holds.ts';
import { describeStack } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import { proposeRetirement } from './apply.ts';
import { commit, retire } from './commit.ts';
import { checkedOutline, checkedSet } from './desired-set.ts';
import { propose, reconcileStored, type StackTarget } from './proposal.ts';
import type { ResourceProposal } from './resource-proposal.ts';
import { readHeldStack } from './resource-reads.ts';
import { refuseOtherStack } from './stack-tokens.ts';
import { readStoredStack } from './stored-stack.ts';
import type { WriteLimits } from './write-limits.ts';

// The change of a resource that is a whole stack. It is proposed and committed as any apply is.

/** The brake is enforced before the commit, together with the check against the plan. */
const CHECKED = { allow_mass_change: true };

async function readPrior(
  tx: Db,
  { name, revision }: NonNullable<ResourceChange['prior']>,
): ReturnType<typeof readHeldStack> {
  const held = await readHeldStack(tx, name);
  const isLost = held.isApplied && !held.holder && revision.mark;
  return { ...held, lost: isLost ? 'has been taken over by an apply without tofu' : undefined };
}

async function proposeDeletion(
  tx: Db,
  target: StackTarget,
  change: ResourceChange,
  request: ResourceChanges,
): Promise<ResourceProposal> {
  const { stack } = target;
  const parting = partingWith(await readPrior(tx, change.prior ?? { name: stack, revision: {} }), change, request);
  const current = await readStoredStack(tx, stack, []);
  const accountedFor = new Set(request.shown?.named);
  const proposal = parting.kind === 'delete' ? await proposeRetirement(tx, target, current, accountedFor) : undefined;
  const steps = proposal?.steps ?? onlySteps({});
  return {
    ...current,
    steps,
    effect:
      proposal?.effect ?? effectOf(transitionOf({ roles: current.stored.role, groups: current.groups }, steps, [])),
    brake: proposal?.brake,
    stepsFrom: async () => steps,
    changes: [{ parting, notes: proposal?.notes ?? [], warnings: [] }],
    async commit() {
      if (proposal) {
        await retire(tx, proposal, CHECKED);
        await dropHolds(tx, 'stack', [stack]);
      }
      if (parting.kind === 'handover') await keepHandoversOpen(tx, 'stack', [stack]);
      return [{ revision: {}, stack }];
    },
  };
}

/**
 * The id under which the request counts as the holder, if it does. A stack that the provider holds is never taken by an
 * apply that merely changes nothing, since a copied folder would make such an apply.
 */
async function claimOf(
  tx: Db,
  stack: string,
  { prior }: ResourceChange,
  request: ResourceChanges,
): Promise<{ id?: string; exists?: string }> {
  const held = prior ? await readPrior(tx, prior) : await readHeldStack(tx, stack);
  const id = held.holder ?? RELEASED_STATE;
  if (prior) {
    requireHold(held, prior.revision, request);
    return { id };
  }
  const exists = objectionToTaking(held, request);
  return !exists || id.startsWith(PROVIDER_STATE) ? { id, exists } : {};
}

/** The provider cannot see that its state has the blocks of an earlier module, which hold the stack. */
function explainUpgrade(error: unknown): never {
  if (!(error instanceof EncapiError && error.code === 'held_by_other_state')) throw error;
  throw new EncapiError(
    error.code,
    `${error.message}. That also applies if this state has used the module of an earlier release`,
  );
}

export async function proposeStack(tx: Db, caller: WriteLimits, request: ResourceChanges): Promise<ResourceProposal> {
  const [change = {}] = request.changes;
  const { set: given, unknown, prior } = change;
  const stack = (given ? change.stack : prior?.name) ?? '';
  const problem = stackProblem(stack);
  if (problem) throw refusal('invalid', [{ path: ['stack'], message: problem }]);
  for (const name of [stack, prior?.name ?? null]) refuseOtherStack(caller.tokenStacks, name);
  const target = { ...caller, stack, sensitive: change.sensitive };
  if (!given) return proposeDeletion(tx, target, change, request);

  const newHolder = PROVIDER_STATE + randomUUID();
  const { id = newHolder, exists } = await claimOf(tx, stack, change, request);
  const certnames = (given.nodes ?? []).map(({ certname }) => String(certname));
  const current = await readStoredStack(tx, stack, certnames, { id });
  const set = unknown?.length
    ? checkedOutline(stack, withLateValues(given, unknown), current.stored)
    : checkedSet(stack, given);
  const take_over = request.take_over === stack;
  const proposal = await propose(tx, target, current, {
    ...set,
    takeOver: take_over,
    meant: request.declared,
    accountedFor: new Set(request.shown?.named),
  }).catch(id === newHolder && current.last?.holder ? explainUpgrade : undefined);
  const { notes, warnings } = describePlan(proposal, 0);
  if (id === newHolder && current.last)
    notes.unshift(`Stack ${stack} passes to this state, from whatever applied it before. No host changes`);
  return {
    ...current,
    ...proposal,
    stepsFrom: async (stored) => (await reconcileStored(tx, stack, set.declared, { ...current, stored })).steps,
    changes: [{ outline: set.outline, exists, notes, warnings }],
    async commit() {
      const mark = markOf(await microsecondsNow(tx), request.run);
      await commit(tx, { ...current, state: { id: newHolder } }, proposal, {
        ...CHECKED,
        declared: set.declared,
        take_over,
        mark,
        sensitive: change.sensitive,
      });
      await dropHolds(tx, 'stack', [stack]);
      return [{ revision: { digest: (await describeStack(tx, stack)).basis, mark }, stack }];
    },
  };
}
