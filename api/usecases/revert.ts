import { changedRowFields } from '../../core/codec/views.ts';
import { EncapiError, notFound, refusal } from '../../core/errors/encapi-error.ts';
import type { Problem } from '../../core/errors/problem.ts';
import { byKind, byName, DEFINITION_KINDS, KIND_NAMES, KINDS, nameOf } from '../../core/model/records.ts';
import { allReasons, enforceBrake } from '../../core/plan/brake.ts';
import { firstChanges, reachedChanges } from '../../core/plan/describe.ts';
import { Effects } from '../../core/plan/effects.ts';
import { brokenReferences, reversed, revertBrakeReason } from '../../core/plan/revert.ts';
import { actionOf, deletedNames, type Step, type Steps } from '../../core/plan/steps.ts';
import { bringsBackBlanks } from '../../core/redaction/blanks.ts';
import type { Revert } from '../../core/schemas/history.ts';
import { sameValue } from '../../core/values/compare.ts';
import type { JsonObject } from '../../core/values/json.ts';
import { readEarlierShared } from '../store/earlier-records.ts';
import { readGroups } from '../store/groups.ts';
import { findChangeset, type NetChange, netChanges } from '../store/history.ts';
import { countNodesByStack, nodesUsing } from '../store/nodes.ts';
import { listRecords, type RowSteps, stepsOfRows, writeRowSteps } from '../store/records.ts';
import { completedRow, DEFAULT_COLUMNS, isOfEarlierSchema, type NodeRow } from '../store/rows.ts';
import type { Db } from '../store/tables.ts';
import { changesetOf } from '../store/transactions.ts';
import { membersOf, refuseAmbiguities, reviewEffects } from './effects.ts';
import { removeFeatureEnvironments } from './feature-environments.ts';
import { refuseNodeConflicts } from './node-steps.ts';

/** Tokens, enrollments and signing decisions are in the history too, and are not reverted. */
const REVERSIBLE = new Set<string>(KIND_NAMES.map((kind) => KINDS[kind].inHistory));

function undoing({ before, after }: NetChange): Step<JsonObject> {
  return reversed({ before: before ?? undefined, after: after ?? undefined });
}

function undoingAll(changes: NetChange[]): RowSteps {
  return byKind((kind) => changes.filter((change) => change.kind === KINDS[kind].inHistory).map(undoing)) as RowSteps;
}

function hasEarlierNode({ kind, before, after, later }: NetChange): boolean {
  return kind === 'node' && [before, after, later?.after].some((row) => row && isOfEarlierSchema(row));
}

/** A migration may have marked a node since, which is no change that stands in the way. The revert puts the mark back too. */
async function withCompletedNodes(tx: Db, changes: NetChange[]): Promise<NetChange[]> {
  if (!changes.some(hasEarlierNode)) return changes;
  const earlier = await readEarlierShared(tx);
  const layerings = new Effects(earlier, stepsOfRows(undoingAll(changes.filter(({ kind }) => kind !== 'node'))), []);
  const completed = (row: JsonObject | null, side: 'before' | 'after'): JsonObject | null =>
    row && completedRow(row as NodeRow, layerings[side]);
  return changes.map((change) => {
    if (change.kind !== 'node') return change;
    const { before, after, later } = change;
    return {
      ...change,
      before: completed(before, 'after'),
      after: completed(after, 'before'),
      later: later && { ...later, after: completed(later.after, 'before') },
    };
  });
}

/** A row from before a column was added equals one that has the column's default. */
function isSameRow(a: JsonObject | null, b: JsonObject | null): boolean {
  return sameValue(a && { ...DEFAULT_COLUMNS, ...a }, b && { ...DEFAULT_COLUMNS, ...b });
}

async function conflictsOf(tx: Db, changes: NetChange[], steps: Steps): Promise<Problem[]> {
  let conflicts = changes.flatMap(({ kind, name, before, after, later }) => {
    const reasons = [
      later && !isSameRow(later.after, after) && `was changed again by changeset ${later.changeset}`,
      before && bringsBackBlanks(after, before) && 'had a value that is redacted, so it cannot be put back',
    ];
    return reasons.flatMap((message): Problem[] => (message ? [{ path: [kind, name], message }] : []));
  });
  for (const kind of DEFINITION_KINDS.toReversed()) {
    const existing = (await listRecords(tx, kind)).map(nameOf);
    const users = [...(await nodesUsing(tx, kind, deletedNames(steps[kind]))), ...(await readGroups(tx)).all];
    conflicts = conflicts.concat(brokenReferences(kind, steps, existing, users));
  }
  return conflicts;
}

export interface RevertOptions {
  preview: boolean;
  allowMassChange: boolean;
}

/** Puts every record of a changeset back as it was before, as a new changeset. */
export async function revertChangeset(
  tx: Db,
  id: number,
  { preview, allowMassChange }: RevertOptions,
): Promise<Revert> {
  if (!(await findChangeset(tx, id))) throw notFound();
  const recorded = (await netChanges(tx, id)).filter(({ kind }) => REVERSIBLE.has(kind));
  if (recorded.length === 0)
    throw new EncapiError('conflict', `changeset ${id} changed no node, group, role or environment`);
  const shared = { roles: byName(await listRecords(tx, 'role')), groups: await readGroups(tx) };
  const changes = await withCompletedNodes(tx, recorded);
  const rowSteps = undoingAll(changes);
  const steps = stepsOfRows(rowSteps);
  const conflicts = await conflictsOf(tx, changes, steps);
  if (conflicts.length > 0) throw refusal('conflict', conflicts);
  await refuseNodeConflicts(tx, steps.node);
  const effects = new Effects(shared, steps, await membersOf(tx, steps));
  refuseAmbiguities(effects);
  const { notes, reachBrake, admittedBrake } = await reviewEffects(tx, effects, steps);
  const reached = firstChanges(reachedChanges(effects), Number.MAX_SAFE_INTEGER);

  const revert: Revert = {
    reverts: id,
    changes: changes.map((change) => ({
      kind: change.kind,
      name: change.name,
      action: actionOf(undoing(change)),
      fields: change.before ? changedRowFields(change.after, change.before) : [],
    })),
    brake: allReasons(revertBrakeReason(steps.node, await countNodesByStack(tx)), reachBrake, admittedBrake),
    reached: reached.length > 0 ? reached : undefined,
    notes: notes.length > 0 ? notes : undefined,
  };
  if (preview) return revert;
  enforceBrake(revert.brake, allowMassChange);
  await writeRowSteps(tx, rowSteps);
  const formerNodes = steps.node.map(({ before }) => before);
  await removeFeatureEnvironments(tx, formerNodes);
  return { ...revert, changeset: await changesetOf(tx) };
}
