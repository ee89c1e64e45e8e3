import { EncapiError } from '../../core/errors/encapi-error.ts';
import { Problems } from '../../core/errors/problem.ts';
import type { Placement } from '../../core/model/placement.ts';
import { afterExpiry, afterMove, declaredEnvironment, needsOverrideAuthor } from '../../core/model/placement.ts';
import { type Node, nameOf } from '../../core/model/records.ts';
import type { MoveBody } from '../../core/schemas/records.ts';
import { parseDuration } from '../../core/validate/duration.ts';
import { environmentProblem } from '../../core/validate/names.ts';
import { checkText } from '../../core/validate/values.ts';
import { groupBy } from '../../core/values/group-by.ts';
import type { Caller } from '../access/permissions.ts';
import { timeFromNow } from '../store/clock.ts';
import { databaseFailure } from '../store/failures.ts';
import { overrideAuthor } from '../store/history.ts';
import { lockExpiredOverrides, nodesPastTheirOverride } from '../store/nodes.ts';
import { getRecord, saveRecords } from '../store/records.ts';
import type { Db } from '../store/tables.ts';
import { refuseAmbiguitiesOfNode } from './effect.ts';
import { createFeatureEnvironment, removeFeatureEnvironments } from './feature-environments.ts';
import { refuseNodeConflicts } from './node-steps.ts';
import { refuseProblems, unknownReference, type Written } from './records.ts';
import { ownWrite, type Writer } from './writer.ts';

// Moving nodes between environments: by request, and when an override ends.

async function refuseOverrideOfOthers(
  tx: Db,
  caller: Caller | undefined,
  before: Node,
  after: Placement,
): Promise<void> {
  const needsAuthor =
    caller?.scope === 'override' ? before.placement.kind === 'override' : needsOverrideAuthor(before.placement, after);
  if (caller?.scope === 'full' || !needsAuthor) return;
  const author = await overrideAuthor(tx, before.certname);
  if (caller && author?.actor === caller.actor && author.via === caller.via) return;
  const message = 'the node is under an override that someone else made; changing it takes a full token';
  throw new EncapiError('forbidden', message);
}

export async function placeNode(
  tx: Db,
  caller: Caller | undefined,
  certname: string,
  place: (current: Placement) => Placement | Promise<Placement>,
): Promise<Node> {
  const before = await getRecord(tx, 'node', certname, 'lock');
  const after = { ...before, placement: await place(before.placement) };
  await refuseOverrideOfOthers(tx, caller, before, after.placement);
  await refuseNodeConflicts(tx, [{ before, after }]);
  await refuseAmbiguitiesOfNode(tx, { before, after });
  await saveRecords(tx, 'node', [after]);
  await removeFeatureEnvironments(tx, [before]);
  return after;
}

/** A move with an end may name an environment that does not exist. */
export async function moveNode(
  tx: Db,
  caller: Caller | undefined,
  certname: string,
  body: MoveBody,
): Promise<Written<Node>> {
  const problems = new Problems();
  const record = await placeNode(tx, caller, certname, async (current) => {
    problems.error(['environment'], environmentProblem(body.environment));
    checkText(body.reason, ['reason'], problems);
    const unknown = await unknownReference(tx, 'environment', body.environment);
    const mayCreate = typeof body.for === 'string' && caller?.scope !== 'testing';
    refuseProblems(problems, mayCreate ? [] : unknown);
    if (unknown.length > 0) await createFeatureEnvironment(tx, body.environment, problems);
    const until = typeof body.for === 'string' ? await timeFromNow(tx, parseDuration(body.for)) : undefined;
    return afterMove(current, body.environment, until, body.reason ?? undefined);
  });
  return { record, warnings: problems.warnings };
}

const EXPIRY = ownWrite('Override expired');

/** Returns the errors. If Postgres refuses the batch, each half is tried, so that one bad row holds up no other. */
async function endOverrides(writer: Writer, certnames: string[]): Promise<unknown[]> {
  const end = async (tx: Db): Promise<void> => {
    const nodes = await lockExpiredOverrides(tx, certnames);
    const returned = nodes.map((node) => ({ ...node, placement: afterExpiry(node.placement) }));
    await saveRecords(tx, 'node', returned);
    await removeFeatureEnvironments(tx, nodes);
  };
  try {
    await writer.transaction(EXPIRY, end, 0);
    return [];
  } catch (error) {
    if (databaseFailure(error)?.code === 'unavailable' || certnames.length === 1) return [error];
    const half = certnames.length >> 1;
    return [
      ...(await endOverrides(writer, certnames.slice(0, half))),
      ...(await endOverrides(writer, certnames.slice(half))),
    ];
  }
}

/** Ends the overrides that are due, except on rows that another transaction holds. */
export async function expireOverrides(db: Db, writer: Writer): Promise<void> {
  // Each environment to return to gets a transaction of its own, because another transaction may hold its row.
  const due = groupBy(await nodesPastTheirOverride(db), ({ placement }) => declaredEnvironment(placement));
  const errors: unknown[] = [];
  for (const nodes of due.values()) errors.push(...(await endOverrides(writer, nodes.map(nameOf))));
  if (errors.length > 0) throw errors[0];
}
