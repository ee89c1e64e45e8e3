import { changedRowFields } from '../../core/codec/views.ts';
import { EncapiError, notFound, refusal } from '../../core/errors/encapi-error.ts';
import type { Problem } from '../../core/errors/problem.ts';
import { declarationOf } from '../../core/model/declarations.ts';
import { afterApply, declaredEnvironment, overrideOf } from '../../core/model/placement.ts';
import { byKind, byName, DEFINITION_KINDS, KIND_NAMES, KINDS, type Node, nameOf } from '../../core/model/records.ts';
import { countByImpact, firstChanges, hostChange, mostDangerousFirst } from '../../core/plan/describe.ts';
import { type Effect, isWritten } from '../../core/plan/effect.ts';
import { withRowFields } from '../../core/plan/effect-fields.ts';
import { brokenReferences, emptiedStacksReason, reversed } from '../../core/plan/revert.ts';
import { actionOf, deletedNames, type Step, type Steps } from '../../core/plan/steps.ts';
import { transitionOf } from '../../core/plan/transition.ts';
import { bringsBackBlanks } from '../../core/redaction/blanks.ts';
import type { Revert, RevertBody } from '../../core/schemas/history.ts';
import type { Change } from '../../core/schemas/stacks.ts';
import { quote, someOf } from '../../core/text/display.ts';
import { sameValue } from '../../core/values/compare.ts';
import type { JsonObject } from '../../core/values/json.ts';
import type { Value } from '../../core/values/value.ts';
import { readEarlierShared } from '../store/earlier-records.ts';
import { readGroups } from '../store/groups.ts';
import { changesetsOfCommit, findChangeset, type NetChange, netChanges } from '../store/history.ts';
import { countNodesByStack, nodesUsing } from '../store/nodes.ts';
import { listRecords, type RowSteps, stepsOfRows, writeRowSteps } from '../store/records.ts';
import {
  completedRow,
  DEFAULT_COLUMNS,
  isOfEarlierSchema,
  type NodeRow,
  nodeFromRow,
  nodeToRow,
} from '../store/rows.ts';
import type { Db } from '../store/tables.ts';
import { changesetOf } from '../store/transactions.ts';
import { requireConsent } from './commit.ts';
import { readBrake, refuseAmbiguities } from './effect.ts';
import { removeFeatureEnvironments } from './feature-environments.ts';
import { refuseNodeConflicts } from './node-steps.ts';
import { bindingFor } from './proposal.ts';
import { readAllowedEffect, type WriteLimits } from './write-limits.ts';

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
  const layerings = transitionOf(earlier, stepsOfRows(undoingAll(changes.filter(({ kind }) => kind !== 'node'))), []);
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

/** As an apply does, a revert leaves a node's override as it is now, unless the changesets made or ended one. */
function underOverride(change: NetChange): NetChange {
  const { kind, before, after, later } = change;
  const now = later ? later.after : after;
  if (kind !== 'node' || change.changes_override || !after || !now) return change;
  const was = before ? nodeFromRow(before as NodeRow) : undefined;
  const left = nodeFromRow(after as NodeRow);
  const current = nodeFromRow(now as NodeRow);
  const declared = (node: Node): Value => [declarationOf(node), node.stack];
  const meetsOverride = [was, left, current].some((node) => overrideOf(node?.placement));
  if (!meetsOverride || !sameValue(declared(current), declared(left))) return change;
  const restored = was && { ...was, placement: afterApply(current.placement, declaredEnvironment(was.placement)) };
  return { ...change, before: restored ? nodeToRow(restored) : null, after: now, later: null };
}

async function conflictsOf(tx: Db, changes: NetChange[], steps: Steps): Promise<Problem[]> {
  let conflicts = changes.flatMap(({ kind, name, before, after, later, between }) => {
    const reasons = [
      between &&
        `was also changed by changeset ${between}, which is not among those to undo; revert them one at a time, the latest first`,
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

/** A changeset by its number, or all the changesets of a git commit. */
export type RevertTarget = { changeset: number } | { gitCommit: string };

async function changesetsOf(tx: Db, target: RevertTarget): Promise<number[]> {
  if ('changeset' in target) {
    if (!(await findChangeset(tx, target.changeset))) throw notFound();
    return [target.changeset];
  }
  const { gitCommit } = target;
  const found = gitCommit.includes('\0') ? [] : await changesetsOfCommit(tx, gitCommit);
  const commits = [...new Set(found.map(({ git_commit }) => git_commit))].sort((a, b) => b.length - a.length);
  if (commits.length === 0) {
    const advice = 'give at least seven digits; encapi history shows the commits that were recorded';
    throw notFound([{ path: [], message: `no changeset has the git commit ${quote(gitCommit)}; ${advice}` }]);
  }
  if (commits.some((commit) => !commits[0]?.startsWith(commit)))
    throw new EncapiError(
      'conflict',
      `${quote(gitCommit)} starts several commits (${someOf(commits)}); give more of it`,
    );
  return found.map(({ id }) => id);
}

/** The change of each record, and for a node what its host gets by it. The most dangerous come first. */
function undoneChanges(changes: NetChange[], effect: Effect): Change[] {
  const ofRecord = (change: NetChange): Change => ({
    kind: change.kind,
    name: change.name,
    action: actionOf(undoing(change)),
    fields: change.before ? changedRowFields(change.after, change.before) : [],
  });
  const ofNodes = byName(changes.filter(({ kind }) => kind === 'node'));
  function* ofHosts(): Generator<Change> {
    for (const host of mostDangerousFirst(effect.hosts.filter(isWritten))) {
      const ofRow = ofRecord(ofNodes.get(host.certname) as NetChange);
      const ofHost = hostChange(effect, host, true);
      yield {
        ...ofHost,
        ...ofRow,
        fields: host.impact === 'unchanged' ? ofRow.fields : withRowFields(ofRow.fields, ofHost.fields),
      };
    }
  }
  return [...changes.filter(({ kind }) => kind !== 'node').map(ofRecord), ...ofHosts()];
}

function* reachedChanges(effect: Effect): Generator<Change> {
  for (const host of mostDangerousFirst(effect.hosts)) if (!isWritten(host)) yield hostChange(effect, host);
}

/** Puts every record of the changesets back as it was before them, as one new changeset. */
export async function revertChangesets(
  tx: Db,
  target: RevertTarget,
  options: RevertBody,
  limits: WriteLimits,
): Promise<Revert> {
  const changesets = await changesetsOf(tx, target);
  const recorded = (await netChanges(tx, changesets)).filter(({ kind }) => REVERSIBLE.has(kind));
  if (recorded.length === 0) {
    const subject =
      changesets.length === 1 ? `changeset ${changesets[0]}` : `changesets ${changesets.join(', ')} together`;
    throw new EncapiError('conflict', `${subject} changed no node, group, role or environment`);
  }
  const shared = { roles: byName(await listRecords(tx, 'role')), groups: await readGroups(tx) };
  const changes = (await withCompletedNodes(tx, recorded)).map(underOverride);
  const rowSteps = undoingAll(changes);
  const steps = stepsOfRows(rowSteps);
  const conflicts = await conflictsOf(tx, changes, steps);
  if (conflicts.length > 0) throw refusal('conflict', conflicts);
  await refuseNodeConflicts(tx, steps.node);
  const { transition, effect, notes } = await readAllowedEffect(tx, { ...limits, isRevert: true }, shared, steps);
  refuseAmbiguities(transition, steps);
  const brake =
    emptiedStacksReason(steps, await countNodesByStack(tx)) ?? (await readBrake(tx, shared.groups, effect.hosts));
  const reached = firstChanges(reachedChanges(effect), Number.MAX_SAFE_INTEGER);

  const revert: Revert = {
    reverts: Math.max(...changesets),
    changesets,
    hosts: countByImpact(effect),
    changes: undoneChanges(changes, effect),
    brake,
    reached: reached.length > 0 ? reached : undefined,
    notes: notes.length > 0 ? notes : undefined,
  };
  if (options.dry_run) return { ...revert, effect: bindingFor({ effect, steps }) };
  requireConsent({ effect, steps, brake }, options);
  await writeRowSteps(tx, rowSteps);
  const formerNodes = steps.node.map(({ before }) => before);
  await removeFeatureEnvironments(tx, formerNodes);
  return { ...revert, changeset: await changesetOf(tx) };
}
