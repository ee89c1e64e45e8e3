import { EncapiError, refusal } from '../../core/errors/encapi-error.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { Problems } from '../../core/errors/problem.ts';
import type { Node } from '../../core/model/records.ts';
import { byName, DEFINITION_KINDS, nameOf } from '../../core/model/records.ts';
import { enforceBrake, lostDefaultsReason } from '../../core/plan/brake.ts';
import { describePlan } from '../../core/plan/describe.ts';
import { hasChanges } from '../../core/plan/plan-text.ts';
import { reconcile, rolesWithNewDefaults, type StoredRecords } from '../../core/plan/reconcile.ts';
import { referencesOf } from '../../core/plan/revert.ts';
import type { Steps } from '../../core/plan/steps.ts';
import { type Plan, StackRequest } from '../../core/schemas/stacks.ts';
import { quote } from '../../core/text/display.ts';
import { checkDesiredSet, warnOfNearEnvironments } from '../../core/validate/desired-set.ts';
import { stackProblem } from '../../core/validate/names.ts';
import { storableTextProblem } from '../../core/validate/values.ts';
import { checkBody, parseBody } from '../json/request-body.ts';
import { findUserOutside, listNodes, nodesNamed, nodesUsing } from '../store/nodes.ts';
import { listRecords, writeSteps } from '../store/records.ts';
import { describeStack, readMark, storeMark } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import { changesetOf, readTransaction, type Write, writeTransaction } from '../store/transactions.ts';

export interface StackTarget {
  stack: string;
  /** Set for a token of this one stack, which must not change what the nodes of other stacks get. */
  confined: boolean;
  /** The role of each node that the replica retains with role defaults, by certname. */
  retained: Map<string, string>;
}

export function parseStackRequest(body: Uint8Array | undefined): StackRequest {
  const request = parseBody(body);
  checkBody(StackRequest, request, body?.length);
  return request as StackRequest;
}

async function readStored(tx: Db, stack: string, request: StackRequest): Promise<StoredRecords> {
  const node = byName(await listNodes(tx, { stack }));
  const others = request.nodes.map(nameOf).filter((certname) => !node.has(certname));
  for (const other of await nodesNamed(tx, others)) node.set(other.certname, other);
  return {
    environment: byName(await listRecords(tx, 'environment')),
    role: byName(await listRecords(tx, 'role')),
    node,
  };
}

function forbidden(stack: string, what: string): EncapiError {
  return new EncapiError('forbidden', `a token for stack ${quote(stack)} may not ${what}`);
}

/** `members` are the nodes whose role gets other defaults. */
function refuseChangesOutside(stack: string, steps: Steps, members: Node[]): void {
  const written = new Set(steps.node.map(({ after }) => after?.certname));
  const taken = steps.node.find(({ before }) => before?.stack && before.stack !== stack)?.before;
  const outsider = taken ?? members.find((node) => node.stack !== stack && !written.has(node.certname));
  if (outsider) throw forbidden(stack, `change ${outsider.certname}, which is outside it; use a full token`);
}

/** Owning a definition locks other stacks out of it, so a stack token may not claim one that others use. */
async function refuseTakingSharedDefinitions(tx: Db, stack: string, steps: Steps): Promise<void> {
  const adopted = steps.node.flatMap(({ before }) => (before && before.stack !== stack ? [before.certname] : []));
  for (const kind of DEFINITION_KINDS) {
    const taken = steps[kind].flatMap(({ before, after }) =>
      before?.stack === null && after?.stack === stack ? [after.name] : [],
    );
    const user = await findUserOutside(tx, kind, taken, stack, adopted);
    if (!user) continue;
    const name = referencesOf(user, kind).find((used) => taken.includes(used));
    throw forbidden(
      stack,
      `define ${name}, which ${user.certname} uses outside it; list only its name, or apply once with a full token`,
    );
  }
}

/** Makes a stack hold exactly the desired set in one transaction or, without `write`, says what that would take. */
export async function reconcileStack(
  db: Db,
  { stack, confined, retained }: StackTarget,
  request: StackRequest,
  write?: Write,
): Promise<Plan> {
  const problems = checkDesiredSet(request, new Problems(LIMITS.listedProblems));
  problems.error(['stack'], stackProblem(stack));
  problems.error(['mark'], storableTextProblem(request.mark ?? ''));
  if (problems.errors.length > 0) throw refusal('invalid', problems.errors, problems.errorCount);

  const work = async (tx: Db): Promise<Plan> => {
    if (request.basis && request.basis !== (await describeStack(tx, stack)).basis) {
      throw new EncapiError(
        'stale_plan',
        `stack ${quote(stack)} has changed on the server since this plan was made; plan again`,
      );
    }
    const stored = await readStored(tx, stack, request);
    const reconciliation = reconcile(stack, request, stored);
    if (reconciliation.conflicts.length > 0) throw refusal('owned_by_other_stack', reconciliation.conflicts);
    const { steps } = reconciliation;
    const members = await nodesUsing(tx, 'role', rolesWithNewDefaults(steps));
    if (confined) {
      refuseChangesOutside(stack, steps, members);
      await refuseTakingSharedDefinitions(tx, stack, steps);
    }
    const near = new Problems();
    warnOfNearEnvironments(request, [...stored.environment.keys()], near);
    const listLimit = request.list_limit ?? Number.MAX_SAFE_INTEGER;
    const reasons = [lostDefaultsReason(steps, stored.role, retained), reconciliation.brake].filter(Boolean);
    const plan = describePlan({
      stack,
      reconciliation: { ...reconciliation, brake: reasons.join('. Also, ') || undefined },
      roles: stored.role,
      members,
      warnings: [...problems.warnings, ...near.warnings],
      listLimit,
    });
    if (!write) return { ...plan, mark: hasChanges(plan) ? undefined : await readMark(tx, stack) };

    enforceBrake(plan.brake, request.allow_mass_change === true);
    await writeSteps(tx, steps);
    if (request.mark) await storeMark(tx, stack, request.mark);
    return { ...plan, changeset: await changesetOf(tx) };
  };
  return write
    ? writeTransaction(db, { ...write, author: { ...write.author, stack } }, work)
    : readTransaction(db, work);
}
