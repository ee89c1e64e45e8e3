import { EncapiError, refusal } from '../../core/errors/encapi-error.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { Problems } from '../../core/errors/problem.ts';
import type { Environment, Node } from '../../core/model/records.ts';
import { describePlan } from '../../core/plan/describe.ts';
import { hasChanges } from '../../core/plan/plan-text.ts';
import {
  enforceBrake,
  type Reconciliation,
  reconcile,
  rolesWithNewDefaults,
  type Step,
  type StoredRecords,
} from '../../core/plan/reconcile.ts';
import { type Plan, StackRequest } from '../../core/schemas/stacks.ts';
import { quote } from '../../core/text/display.ts';
import { checkDesiredSet } from '../../core/validate/desired-set.ts';
import { stackProblem } from '../../core/validate/names.ts';
import { storableTextProblem } from '../../core/validate/records.ts';
import { checkBody, parseBody } from '../json/request-body.ts';
import { byKey, findUserOutside, listNodes, listRecords, nodesWith, writeSteps } from '../store/records.ts';
import { describeStack, readMark, storeMark } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import { changesetOf, readTransaction, type Write, writeTransaction } from '../store/transactions.ts';

export interface StackTarget {
  stack: string;
  /** Set for a token of this one stack, which must not change what the nodes of other stacks get. */
  confined: boolean;
}

export function parseStackRequest(body: Uint8Array | undefined): StackRequest {
  const request = parseBody(body);
  checkBody(StackRequest, request, body?.length);
  return request as StackRequest;
}

async function readStored(tx: Db, stack: string, request: StackRequest): Promise<StoredRecords> {
  const nodes = byKey(await listNodes(tx, { stack }));
  const others = request.nodes.map(({ certname }) => certname).filter((certname) => !nodes.has(certname));
  for (const node of await nodesWith(tx, 'certname', others)) nodes.set(node.certname, node);
  return { statuses: byKey(await listRecords(tx, 'statuses')), roles: byKey(await listRecords(tx, 'roles')), nodes };
}

function refuseChangesOutside(stack: string, reconciliation: Reconciliation, members: Node[]): void {
  const written = new Set(reconciliation.nodes.map(({ after }) => after?.certname));
  const taken = reconciliation.nodes.find(({ before }) => before?.stack && before.stack !== stack)?.before;
  const outsider = taken ?? members.find((node) => node.stack !== stack && !written.has(node.certname));
  if (!outsider) return;
  const message = `a token for stack ${quote(stack)} may not change ${outsider.certname}, which is outside it; use a full token`;
  throw new EncapiError('forbidden', message);
}

/** Whoever owns a definition keeps all other stacks from changing it. */
async function refuseTakingSharedDefinitions(
  tx: Db,
  stack: string,
  { roles, statuses, nodes }: Reconciliation,
): Promise<void> {
  const taken = (steps: Step<Environment>[]): string[] =>
    steps.flatMap(({ before, after }) => (before?.stack === null && after?.stack === stack ? [after.name] : []));
  const [takenRoles, takenEnvironments] = [taken(roles), taken(statuses)];
  if (takenRoles.length + takenEnvironments.length === 0) return;
  const adopted = nodes.flatMap(({ before }) => (before && before.stack !== stack ? [before.certname] : []));
  const user = await findUserOutside(tx, stack, adopted, takenRoles, takenEnvironments);
  if (!user) return;
  const name =
    [user.environment, user.previous_environment].find((its) => its && takenEnvironments.includes(its)) ?? user.role;
  const advice = 'list only its name, or apply once with a full token';
  throw new EncapiError(
    'forbidden',
    `a token for stack ${quote(stack)} may not define ${name}, which ${user.certname} uses outside it; ${advice}`,
  );
}

/** Makes a stack hold exactly the desired set in one transaction or, without `write`, says what that would take. */
export async function reconcileStack(
  db: Db,
  { stack, confined }: StackTarget,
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
    const held = await readStored(tx, stack, request);
    const reconciliation = reconcile(stack, request, held);
    if (reconciliation.conflicts.length > 0) throw refusal('owned_by_other_stack', reconciliation.conflicts);
    const members = await nodesWith(tx, 'role', rolesWithNewDefaults(reconciliation));
    if (confined) {
      refuseChangesOutside(stack, reconciliation, members);
      await refuseTakingSharedDefinitions(tx, stack, reconciliation);
    }
    const listLimit = request.list_limit ?? Number.MAX_SAFE_INTEGER;
    const plan = describePlan({
      stack,
      reconciliation,
      roles: held.roles,
      members,
      warnings: problems.warnings,
      listLimit,
    });
    if (!write) return { ...plan, mark: hasChanges(plan) ? undefined : await readMark(tx, stack) };

    enforceBrake(plan.brake, request.allow_mass_change === true);
    await writeSteps(tx, reconciliation);
    if (request.mark) await storeMark(tx, stack, request.mark);
    return { ...plan, changeset: await changesetOf(tx) };
  };
  return write
    ? writeTransaction(db, { ...write, author: { ...write.author, stack } }, work)
    : readTransaction(db, work);
}
