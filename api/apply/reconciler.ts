import { checkDesiredSet } from '../../core/desired-set.ts';
import { EncapiError, quote, refusal } from '../../core/faults.ts';
import type { Node } from '../../core/model.ts';
import { stackFault } from '../../core/names.ts';
import { describePlan } from '../../core/plan.ts';
import { hasChanges } from '../../core/plan-text.ts';
import {
  enforceBrake,
  type Holdings,
  type Reconciliation,
  reconcile,
  rolesWithNewDefaults,
} from '../../core/reconcile.ts';
import { storableTextFault } from '../../core/rules.ts';
import type { Plan, StackRequest } from '../../core/schemas/stacks.ts';
import { byKey, listNodes, listRecords, nodesWith, writeSteps } from '../store/records.ts';
import { describeStack, readMark, storeMark } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import { type Author, changesetOf, snapshot, writeTransaction } from '../store/transactions.ts';

export interface StackOrder {
  stack: string;
  /** Absent from a dry run. */
  author?: Author;
  /** Set for a token of this one stack, which must not change what the nodes of other stacks get. */
  confined: boolean;
}

async function readHoldings(tx: Db, stack: string, request: StackRequest): Promise<Holdings> {
  const nodes = byKey(await listNodes(tx, { stack }));
  const others = request.nodes.map(({ certname }) => certname).filter((certname) => !nodes.has(certname));
  for (const node of await nodesWith(tx, 'certname', others)) nodes.set(node.certname, node);
  return { statuses: byKey(await listRecords(tx, 'statuses')), roles: byKey(await listRecords(tx, 'roles')), nodes };
}

function refuseReachingOut(stack: string, reconciliation: Reconciliation, members: Node[]): void {
  const written = new Set(reconciliation.nodes.map(({ after }) => after?.certname));
  const taken = reconciliation.nodes.find(({ before }) => before?.stack && before.stack !== stack)?.before;
  const outsider = taken ?? members.find((node) => node.stack !== stack && !written.has(node.certname));
  if (!outsider) return;
  const message = `a token for stack ${quote(stack)} may not change ${outsider.certname}, which is outside it; use a full token`;
  throw new EncapiError('forbidden', message);
}

/** Makes a stack hold exactly the desired set in one transaction or, without an author, says what that would take. */
export async function reconcileStack(
  db: Db,
  { stack, author, confined }: StackOrder,
  request: StackRequest,
): Promise<Plan> {
  const findings = checkDesiredSet(request);
  findings.error(['stack'], stackFault(stack));
  findings.error(['mark'], storableTextFault(request.mark ?? ''));
  if (findings.errors.length > 0) throw refusal('invalid', findings.errors);

  const work = async (tx: Db): Promise<Plan> => {
    if (request.basis && request.basis !== (await describeStack(tx, stack)).basis) {
      throw new EncapiError(
        'stale_plan',
        `stack ${quote(stack)} has changed on the server since this plan was made; plan again`,
      );
    }
    const held = await readHoldings(tx, stack, request);
    const reconciliation = reconcile(stack, request, held);
    if (reconciliation.conflicts.length > 0) throw refusal('owned_by_other_stack', reconciliation.conflicts);
    const members = await nodesWith(tx, 'role', rolesWithNewDefaults(reconciliation));
    if (confined) refuseReachingOut(stack, reconciliation, members);
    const listLimit = request.list_limit ?? Number.MAX_SAFE_INTEGER;
    const plan = describePlan({
      stack,
      reconciliation,
      roles: held.roles,
      members,
      warnings: findings.warnings,
      listLimit,
    });
    if (!author) return { ...plan, mark: hasChanges(plan) ? undefined : await readMark(tx, stack) };

    enforceBrake(plan.brake, request.allow_mass_change === true);
    await writeSteps(tx, reconciliation);
    if (request.mark) await storeMark(tx, stack, request.mark);
    return { ...plan, changeset: await changesetOf(tx) };
  };
  return author ? writeTransaction(db, { ...author, stack }, work) : snapshot(db, work);
}
