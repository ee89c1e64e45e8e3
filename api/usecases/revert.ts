import { EncapiError, notFound, refusal } from '../../core/errors/encapi-error.ts';
import type { Problem } from '../../core/errors/problem.ts';
import { changedFields } from '../../core/model/field-changes.ts';
import type { Node } from '../../core/model/records.ts';
import { actionOf } from '../../core/plan/describe.ts';
import { brakeReason, enforceBrake, type Step, stackBrakeReason } from '../../core/plan/reconcile.ts';
import type { Revert } from '../../core/schemas/history.ts';
import { findChangeset, type NetChange, netChanges } from '../store/history.ts';
import { countNodesByStack, findRecord, nodesWith, type Steps, writeSteps } from '../store/records.ts';
import type { Db } from '../store/tables.ts';
import { changesetOf } from '../store/transactions.ts';

const REVERSIBLE = new Set(['status', 'role', 'node']);

function reversed<Record>({ before, after }: NetChange): Step<Record> {
  return { before: (after ?? undefined) as Record | undefined, after: (before ?? undefined) as Record | undefined };
}

/** Records that the revert would delete from under a node, or that it needs and that have since been deleted. */
async function brokenReferences(tx: Db, steps: Steps): Promise<Problem[]> {
  const reverted = new Set(steps.nodes.map(({ before, after }) => (before ?? after)?.certname));
  const problems: Problem[] = [];
  for (const [table, kind, columns] of [
    ['roles', 'role', ['role']],
    ['statuses', 'status', ['environment', 'previous_environment']],
  ] as const) {
    const deleted = steps[table].flatMap(({ before, after }) => (before && !after ? before.name : []));
    const restored = new Set(steps[table].map(({ after }) => after?.name));
    for (const column of columns) {
      for (const node of await nodesWith(tx, column, deleted)) {
        if (!reverted.has(node.certname))
          problems.push({ path: [kind, node[column] ?? ''], message: `is now used by ${node.certname}` });
      }
      for (const name of new Set(steps.nodes.flatMap(({ after }) => after?.[column] ?? []))) {
        if (!restored.has(name) && !(await findRecord(tx, table, name)))
          problems.push({ path: [kind, name], message: 'has since been deleted' });
      }
    }
  }
  return problems;
}

/** The brake holds for the whole estate, and for each stack as it would for an apply. */
async function brakeOf(tx: Db, steps: Step<Node>[]): Promise<string | undefined> {
  const sizes = await countNodesByStack(tx);
  const total = [...sizes.values()].reduce((sum, size) => sum + size, 0);
  const stackOf = ({ before, after }: Step<Node>): string | null | undefined => (before ?? after)?.stack;
  const stacks = [...new Set(steps.flatMap((step) => stackOf(step) ?? []))];
  const ofStacks = stacks.map((stack) =>
    stackBrakeReason(
      stack,
      sizes.get(stack) ?? 0,
      steps.filter((step) => stackOf(step) === stack),
    ),
  );
  return brakeReason('encapi', total, steps) ?? ofStacks.find(Boolean);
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
  const changes = (await netChanges(tx, id)).filter(({ kind }) => REVERSIBLE.has(kind));
  if (changes.length === 0) throw new EncapiError('conflict', `changeset ${id} changed no node, role or environment`);
  const stepsOf = <Record>(kind: string): Step<Record>[] =>
    changes.filter((change) => change.kind === kind).map(reversed<Record>);
  const steps: Steps = { statuses: stepsOf('status'), roles: stepsOf('role'), nodes: stepsOf('node') };
  const conflicts = changes.flatMap(({ kind, name, superseded_by }): Problem[] =>
    superseded_by ? [{ path: [kind, name], message: `was changed again by changeset ${superseded_by}` }] : [],
  );
  conflicts.push(...(await brokenReferences(tx, steps)));
  if (conflicts.length > 0) throw refusal('conflict', conflicts);

  const revert: Revert = {
    reverts: id,
    changes: changes.map((change) => ({
      kind: change.kind,
      name: change.name,
      action: actionOf(reversed(change)),
      fields: change.before ? changedFields(change.after, change.before) : [],
    })),
    brake: await brakeOf(tx, steps.nodes),
  };
  if (preview) return revert;
  enforceBrake(revert.brake, allowMassChange);
  await writeSteps(tx, steps);
  return { ...revert, changeset: await changesetOf(tx) };
}
