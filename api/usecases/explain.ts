import { hieraFiles, origins } from '../../core/classify/explain.ts';
import type { Layer } from '../../core/classify/resolve.ts';
import { layersBelow, ownLayers, resolve, roleLayer, toResolve } from '../../core/classify/resolve.ts';
import { notFound } from '../../core/errors/encapi-error.ts';
import { Problems } from '../../core/errors/problem.ts';
import { roleDefaults } from '../../core/model/exact.ts';
import { changedFields } from '../../core/model/field-changes.ts';
import type { LayerName } from '../../core/model/layers.ts';
import type { Role } from '../../core/model/records.ts';
import type { Authorship, Explanation, Origin } from '../../core/schemas/history.ts';
import { warnOfUnsentParameters } from '../../core/validate/records.ts';
import type { JsonObject } from '../../core/values/json.ts';
import type { AuthoredChange } from '../store/history.ts';
import { eachChange } from '../store/history.ts';
import { findRecord } from '../store/records.ts';
import type { NodeRow } from '../store/rows.ts';
import { nodeFromRow } from '../store/rows.ts';
import type { Db } from '../store/tables.ts';

// Explains a node: each value with its layer, and the changeset that last set it.

const SEARCHED_CHANGES = 5000;

/** What a row of the history gave to a layer. */
function layerValues(name: LayerName, row: JsonObject | null): Layer['values'] | undefined {
  if (!row) return undefined;
  const layers =
    name === 'role' ? [roleLayer(roleDefaults(row as Role))] : ownLayers(toResolve(nodeFromRow(row as NodeRow)));
  return layers.find((layer) => layer.name === name)?.values;
}

/** Gives each value of one layer the latest of `changes` that set it, and reads no further than that takes. */
async function addAuthors(values: Origin[], layer: LayerName, changes: AsyncIterable<AuthoredChange>): Promise<void> {
  const open = new Map(values.filter((origin) => origin.layer === layer).map((origin) => [origin.field, origin]));
  if (open.size === 0) return;
  for await (const { kind, before, after, changeset, at, actor, stack, message, git_commit } of changes) {
    if (kind !== 'node' && kind !== 'role') continue;
    const authorship: Authorship = { changeset, at, actor, stack, message, git_commit };
    for (const { field } of changedFields(layerValues(layer, before), layerValues(layer, after))) {
      const origin = open.get(field);
      if (origin) origin.set_by = authorship;
      open.delete(field);
    }
    if (open.size === 0) return;
  }
}

export interface ExplainRequest {
  certname: string;
  /** What the distro resolver gives. */
  resolved: JsonObject | undefined;
  withAuthors: boolean;
}

export async function explainNode(tx: Db, { certname, resolved, withAuthors }: ExplainRequest): Promise<Explanation> {
  const node = await findRecord(tx, 'node', certname);
  if (!node) throw notFound();
  const role = await findRecord(tx, 'role', node.role);
  const values = origins(resolve(toResolve(node), layersBelow(roleDefaults(role), resolved)));
  for (const layer of withAuthors ? (['role', 'node', 'override'] as const) : []) {
    const subject = layer === 'role' ? { role: node.role } : { certname };
    await addAuthors(values, layer, eachChange(tx, { ...subject, limit: SEARCHED_CHANGES }));
  }
  const problems = new Problems();
  warnOfUnsentParameters(node, ['classes'], problems);
  return {
    certname,
    role: node.role,
    environment: node.placement.environment,
    values,
    hiera_files: hieraFiles(node.role),
    warnings: problems.warnings.length > 0 ? problems.warnings : undefined,
  };
}
