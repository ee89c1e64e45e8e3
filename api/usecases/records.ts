import { completeNodeBody, completeRoleBody, newExact } from '../../core/codec/put.ts';
import { decodeNode, decodePlacement, decodeRole, encodeNode, encodeRole, NO_ROLE } from '../../core/codec/records.ts';
import { nodeView } from '../../core/codec/views.ts';
import { EncapiError, notFound, refusal } from '../../core/errors/encapi-error.ts';
import { type Problem, Problems } from '../../core/errors/problem.ts';
import { declarationOf, toNode } from '../../core/model/declarations.ts';
import { afterExpiry, afterPut, overrideOf, repeatsEndedOverride, statusesOf } from '../../core/model/placement.ts';
import { byName, type DefinitionKind, nameOf, type Records, type Role } from '../../core/model/records.ts';
import { toDefinition } from '../../core/plan/reconcile.ts';
import { soleStack } from '../../core/plan/stack-scope.ts';
import { onlySteps } from '../../core/plan/steps.ts';
import type { NodeBody, NodeView, RoleBody } from '../../core/schemas/records.ts';
import { quote } from '../../core/text/display.ts';
import { certnameProblem, classProblem, environmentProblem } from '../../core/validate/names.ts';
import { checkEnvironment, checkNode, checkRole } from '../../core/validate/records.ts';
import { didYouMean } from '../../core/validate/suggestions.ts';
import { nodeFromFeed } from '../store/feed-rows.ts';
import { readGroups } from '../store/groups.ts';
import { recordChange } from '../store/history.ts';
import { nodesUsing } from '../store/nodes.ts';
import { deleteRecords, findRecord, listRecords, saveRecords } from '../store/records.ts';
import { lostRows } from '../store/retained.ts';
import { nodeToRow } from '../store/rows.ts';
import type { Db } from '../store/tables.ts';
import { refuseAmbiguitiesOfNode, refuseEffectOfRole } from './effect.ts';
import { removeFeatureEnvironments } from './feature-environments.ts';
import { refuseNodeConflicts } from './node-steps.ts';
import { refuseNewSecrets } from './secrets.ts';
import { refuseNodeOutside } from './stack-tokens.ts';
import { refuseStepsPastLimits, type WriteLimits } from './write-limits.ts';

// Use cases for single records. Those that write run inside a write transaction.

export interface Written<Record> {
  record: Record;
  warnings: Problem[];
}

export function refuseProblems(problems: Problems, unknown: Problem[] = []): void {
  if (problems.errors.length > 0) throw refusal('invalid', [...problems.errors, ...unknown]);
  if (unknown.length > 0) throw new EncapiError('unknown_reference', 'unknown role or environment', unknown);
}

const DEFINITIONS = {
  environment: { check: checkEnvironment, nameProblem: environmentProblem, command: 'status' },
  role: { check: checkRole, nameProblem: classProblem, command: 'role' },
} satisfies Record<DefinitionKind, object>;

/** A name that is invalid is reported by validation, and not again here. */
export async function unknownReference(tx: Db, kind: DefinitionKind, name: string): Promise<Problem[]> {
  const { nameProblem, command } = DEFINITIONS[kind];
  if (nameProblem(name) || (await findRecord(tx, kind, name))) return [];
  const advice =
    didYouMean(name, (await listRecords(tx, kind)).map(nameOf)) || `; create it with: encapi ${command} set ${name}`;
  return [{ path: [kind], message: `${quote(name)} does not exist${advice}` }];
}

export async function putDefinition<K extends DefinitionKind>(
  tx: Db,
  kind: K,
  name: string,
  body: RoleBody,
  { allowMassChange = false, areLookupsOpen }: WriteLimits & { allowMassChange?: boolean },
): Promise<Written<Records[K]>> {
  const before = DEFINITIONS[kind].nameProblem(name) ? undefined : await findRecord(tx, kind, name, 'lock');
  const stored = before as Role | undefined;
  const problems = new Problems();
  const given = { not_secret: stored?.not_secret, ...body, name, exact: newExact(body, stored && encodeRole(stored)) };
  DEFINITIONS[kind].check(decodeRole(given, { problems, path: [] }), [], problems);
  refuseProblems(problems);
  const record = toDefinition(kind, decodeRole({ ...completeRoleBody(body, stored), name }), before?.stack ?? null);
  if (kind === 'role') {
    const step = { before: stored, after: record as Role };
    if (areLookupsOpen) await refuseNewSecrets(tx, onlySteps({ role: [step] }));
    await refuseEffectOfRole(tx, step, allowMassChange);
  }
  await saveRecords(tx, kind, [record]);
  return { record, warnings: problems.warnings };
}

/** The Go encapi's words for a body without them. */
export const ROLE_AND_ENVIRONMENT_REQUIRED = 'role and environment are required';

/**
 * A Go client sends an empty role when it is given none, so that may only repeat what the node has.
 * A token for one stack creates the node in that stack.
 */
export async function putNode(
  tx: Db,
  certname: string,
  body: NodeBody,
  limits: WriteLimits,
): Promise<Written<NodeView>> {
  const { role } = body;
  const { tokenStacks } = limits;
  const before = certnameProblem(certname) ? undefined : await findRecord(tx, 'node', certname, 'lock');
  refuseNodeOutside(tokenStacks, before);
  if (role === NO_ROLE && before?.role !== null) {
    throw new EncapiError('bad_request', ROLE_AND_ENVIRONMENT_REQUIRED, [{ path: ['role'], message: 'is required' }]);
  }
  const problems = new Problems();
  const complete = { ...completeNodeBody(body, before), certname };
  // What the body leaves out is stored already, and so is not refused.
  const given = {
    ...complete,
    classes: body.classes,
    class_order: body.class_order,
    exact: newExact(body, before && encodeNode(declarationOf(before))),
  };
  checkNode(decodeNode(given, { problems, path: [] }), [], problems);
  refuseProblems(problems, [
    ...(await unknownReference(tx, 'role', role)),
    ...(await unknownReference(tx, 'environment', body.environment)),
  ]);
  const returnedTo =
    before && repeatsEndedOverride(before.placement, body) ? statusesOf(before.placement).environment : undefined;
  const warning = returnedTo && `the override has ended, so the node stays in ${returnedTo}`;
  problems.warn('ended_override', ['environment'], warning);
  const placement = decodePlacement(afterPut(before?.placement, returnedTo ?? body.environment), complete);
  const record = toNode(decodeNode(complete), before?.stack ?? soleStack(tokenStacks), placement);
  await refuseStepsPastLimits(tx, limits, onlySteps({ node: [{ before, after: record }] }), async () => ({
    roles: byName(await listRecords(tx, 'role', [role])),
    groups: await readGroups(tx),
  }));
  await refuseNodeConflicts(tx, [{ before, after: record }]);
  await refuseAmbiguitiesOfNode(tx, { before, after: record });
  await saveRecords(tx, 'node', [record]);
  await removeFeatureEnvironments(tx, [before]);
  return { record: nodeView(record), warnings: problems.warnings };
}

export async function deleteDefinition(tx: Db, kind: DefinitionKind, name: string): Promise<void> {
  // The foreign key would only forget the way back, and the override would never end.
  const users = kind === 'environment' ? await nodesUsing(tx, kind, [name]) : [];
  const timed = users.find(({ placement }) => statusesOf(placement).previous === name && overrideOf(placement)?.until);
  if (timed) throw new EncapiError('in_use', `still in use: ${timed.certname} returns to it when its override ends`);
  const admitting = (await readGroups(tx)).all.find(({ admit }) => admit?.[kind] === name);
  if (admitting) throw new EncapiError('in_use', `still in use: group ${admitting.name} admits hosts with it`);
  if ((await deleteRecords(tx, kind, [name])) === 0) throw notFound();
}

/** A node that the database has lost has no row, so its deletion only goes into the history. */
export async function deleteNode(tx: Db, certname: string, tokenStacks?: string): Promise<void> {
  const before = await findRecord(tx, 'node', certname, 'lock');
  refuseNodeOutside(tokenStacks, before);
  if ((await deleteRecords(tx, 'node', [certname])) > 0) return removeFeatureEnvironments(tx, [before]);
  const [lost] = await lostRows(tx, 'node', [certname]);
  if (!lost) throw notFound();
  refuseNodeOutside(tokenStacks, { certname, stack: lost.stack });
  const node = lost.record && nodeFromFeed(lost.record, 'whole');
  const row = node && nodeToRow({ ...node, placement: afterExpiry(node.placement) });
  await recordChange(tx, { kind: 'node', name: certname, action: 'delete', before: row });
}
