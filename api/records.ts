import { toClasses } from '../core/classification.ts';
import { parseDuration } from '../core/duration.ts';
import { EncapiError, type Fault, Findings, notFound, quote, refusal } from '../core/faults.ts';
import type { Node, Placement, Role, Status } from '../core/model.ts';
import { classFault, didYouMean, environmentFault } from '../core/names.ts';
import { afterMove, afterPut, declaredEnvironment, isOverridden, placedIn } from '../core/placement.ts';
import { checkNode, checkRole, checkStatus, checkText } from '../core/rules.ts';
import type { MoveBody, NodeBody, RoleBody, StatusBody } from '../core/schemas/records.ts';
import {
  deleteRecords,
  findRecord,
  listRecords,
  nodesPastTheirOverride,
  saveRecords,
  type Table,
  timeFromNow,
} from './store/records.ts';
import type { Db } from './store/tables.ts';

// Use cases for single records. Those that write run inside a write transaction.

export interface Written<Record> {
  record: Record;
  warnings: Fault[];
}

function refuseFaults(findings: Findings, unknown: Fault[] = []): void {
  if (findings.errors.length > 0) throw refusal('invalid', [...findings.errors, ...unknown]);
  if (unknown.length > 0) throw new EncapiError('unknown_reference', 'unknown role or environment', unknown);
}

async function unknownReference(tx: Db, field: 'role' | 'environment', name: string): Promise<Fault[]> {
  const [table, fault] =
    field === 'role' ? (['roles', classFault] as const) : (['statuses', environmentFault] as const);
  if (fault(name) || (await findRecord(tx, table, name))) return [];
  const known = (await listRecords(tx, table)).map((record) => record.name);
  const advice =
    didYouMean(name, known) || `; create it with: encapi ${field === 'role' ? 'role' : 'status'} set ${name}`;
  return [{ path: [field], message: `${quote(name)} does not exist${advice}` }];
}

export async function putStatus(tx: Db, name: string, body: StatusBody): Promise<Written<Status>> {
  const findings = new Findings();
  checkStatus({ ...body, name }, [], findings);
  refuseFaults(findings);
  const before = await findRecord(tx, 'statuses', name, 'lock');
  const record = { name, description: body.description ?? '', stack: before?.stack ?? null };
  await saveRecords(tx, 'statuses', [record]);
  return { record, warnings: findings.warnings };
}

export async function putRole(tx: Db, name: string, body: RoleBody): Promise<Written<Role>> {
  const findings = new Findings();
  checkRole({ ...body, name }, [], findings);
  refuseFaults(findings);
  const before = await findRecord(tx, 'roles', name, 'lock');
  const record = {
    name,
    description: body.description ?? '',
    default_params: body.default_params ?? {},
    stack: before?.stack ?? null,
  };
  await saveRecords(tx, 'roles', [record]);
  return { record, warnings: findings.warnings };
}

export async function putNode(tx: Db, certname: string, body: NodeBody): Promise<Written<Node>> {
  const findings = new Findings();
  checkNode({ ...body, certname }, [], findings);
  refuseFaults(findings, [
    ...(await unknownReference(tx, 'role', body.role)),
    ...(await unknownReference(tx, 'environment', body.environment)),
  ]);
  const before = await findRecord(tx, 'nodes', certname, 'lock');
  const record: Node = {
    certname,
    role: body.role,
    params: body.params ?? {},
    // The Go clients do not know `classes`, so leaving it out must not clear it.
    classes: body.classes ? toClasses(body.classes) : (before?.classes ?? {}),
    stack: before?.stack ?? null,
    ...afterPut(before, body.environment),
  };
  await saveRecords(tx, 'nodes', [record]);
  return { record, warnings: findings.warnings };
}

export async function placeNode(
  tx: Db,
  certname: string,
  place: (node: Node) => Placement | Promise<Placement>,
): Promise<Node> {
  const before = await findRecord(tx, 'nodes', certname, 'lock');
  if (!before) throw notFound();
  const after = { ...before, ...(await place(before)) };
  await saveRecords(tx, 'nodes', [after]);
  return after;
}

export function moveNode(tx: Db, certname: string, body: MoveBody): Promise<Node> {
  return placeNode(tx, certname, async (node) => {
    const findings = new Findings();
    findings.error(['environment'], environmentFault(body.environment));
    checkText(body.reason, ['reason'], findings);
    refuseFaults(findings, await unknownReference(tx, 'environment', body.environment));
    const until = typeof body.for === 'string' ? await timeFromNow(tx, parseDuration(body.for)) : undefined;
    return afterMove(node, body.environment, until, body.reason ?? undefined);
  });
}

export async function endExpiredOverrides(tx: Db): Promise<void> {
  for (const { certname } of await nodesPastTheirOverride(tx)) {
    // An override that psql has already undone only needs its traces cleared.
    await placeNode(tx, certname, (node) =>
      isOverridden(node)
        ? placedIn(declaredEnvironment(node))
        : { ...placedIn(node.environment), previous_environment: node.previous_environment },
    );
  }
}

export async function deleteRecord(tx: Db, table: Table, key: string): Promise<void> {
  if ((await deleteRecords(tx, table, [key])) === 0) throw notFound();
}
