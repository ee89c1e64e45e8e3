import { toClasses } from '../../core/classify/classification.ts';
import { EncapiError, notFound, refusal } from '../../core/errors/encapi-error.ts';
import { type Problem, Problems } from '../../core/errors/problem.ts';
import { afterPut, isOverridden, repeatsEndedOverride } from '../../core/model/placement.ts';
import type { Environment, Node, Role } from '../../core/model/records.ts';
import type { EnvironmentBody, NodeBody, RoleBody } from '../../core/schemas/records.ts';
import { quote } from '../../core/text/display.ts';
import { classProblem, environmentProblem } from '../../core/validate/names.ts';
import { checkEnvironment, checkNode, checkRole } from '../../core/validate/records.ts';
import { didYouMean } from '../../core/validate/suggestions.ts';
import { recordChange } from '../store/history.ts';
import { deleteRecords, findRecord, listRecords, nodesWith, saveRecords, type Table } from '../store/records.ts';
import type { Db } from '../store/tables.ts';

// Use cases for single records. Those that write run inside a write transaction.

export interface Written<Record> {
  record: Record;
  warnings: Problem[];
}

export function refuseProblems(problems: Problems, unknown: Problem[] = []): void {
  if (problems.errors.length > 0) throw refusal('invalid', [...problems.errors, ...unknown]);
  if (unknown.length > 0) throw new EncapiError('unknown_reference', 'unknown role or environment', unknown);
}

export async function unknownReference(tx: Db, field: 'role' | 'environment', name: string): Promise<Problem[]> {
  const [table, problem] =
    field === 'role' ? (['roles', classProblem] as const) : (['statuses', environmentProblem] as const);
  if (problem(name) || (await findRecord(tx, table, name))) return [];
  const known = (await listRecords(tx, table)).map((record) => record.name);
  const advice =
    didYouMean(name, known) || `; create it with: encapi ${field === 'role' ? 'role' : 'status'} set ${name}`;
  return [{ path: [field], message: `${quote(name)} does not exist${advice}` }];
}

export async function putEnvironment(tx: Db, name: string, body: EnvironmentBody): Promise<Written<Environment>> {
  const problems = new Problems();
  checkEnvironment({ ...body, name }, [], problems);
  refuseProblems(problems);
  const before = await findRecord(tx, 'statuses', name, 'lock');
  const record = { name, description: body.description ?? '', stack: before?.stack ?? null };
  await saveRecords(tx, 'statuses', [record]);
  return { record, warnings: problems.warnings };
}

export async function putRole(tx: Db, name: string, body: RoleBody): Promise<Written<Role>> {
  const problems = new Problems();
  checkRole({ ...body, name }, [], problems);
  refuseProblems(problems);
  const before = await findRecord(tx, 'roles', name, 'lock');
  const record = {
    name,
    description: body.description ?? '',
    default_params: body.default_params ?? {},
    stack: before?.stack ?? null,
  };
  await saveRecords(tx, 'roles', [record]);
  return { record, warnings: problems.warnings };
}

export async function putNode(tx: Db, certname: string, body: NodeBody): Promise<Written<Node>> {
  const problems = new Problems();
  checkNode({ ...body, certname }, [], problems);
  refuseProblems(problems, [
    ...(await unknownReference(tx, 'role', body.role)),
    ...(await unknownReference(tx, 'environment', body.environment)),
  ]);
  const before = await findRecord(tx, 'nodes', certname, 'lock');
  const outdated = before && before.environment !== body.environment && repeatsEndedOverride(before, body);
  if (outdated) problems.warn(['environment'], `the override has ended, so the node stays in ${before.environment}`);
  const record: Node = {
    certname,
    role: body.role,
    params: body.params ?? {},
    // The Go clients do not know `classes`, so leaving it out must not clear it.
    classes: body.classes ? toClasses(body.classes) : (before?.classes ?? {}),
    stack: before?.stack ?? null,
    ...afterPut(before, outdated ? before.environment : body.environment),
  };
  await saveRecords(tx, 'nodes', [record]);
  return { record, warnings: problems.warnings };
}

export async function deleteRecord(tx: Db, table: Table, key: string): Promise<void> {
  // The foreign key would only forget the way back, and the override would never end.
  const returning = table === 'statuses' ? await nodesWith(tx, 'previous_environment', [key]) : [];
  const timed = returning.find((node) => isOverridden(node) && node.override_until);
  if (timed) throw new EncapiError('in_use', `still in use: ${timed.certname} returns to it when its override ends`);
  if ((await deleteRecords(tx, table, [key])) === 0) throw notFound();
}

/** A node that the replica only retains has no row. Its deletion goes into the history, and so reaches every replica. */
export async function deleteNode(tx: Db, certname: string, retained: Node | undefined): Promise<void> {
  if ((await deleteRecords(tx, 'nodes', [certname])) > 0) return;
  if (!retained) throw notFound();
  await recordChange(tx, { kind: 'node', name: certname, action: 'delete', before: retained });
}
