import { hieraFiles, origins } from '../../core/classify/explain.ts';
import { notFound } from '../../core/errors/encapi-error.ts';
import { changedFields } from '../../core/model/field-changes.ts';
import { declaredEnvironment } from '../../core/model/placement.ts';
import type { Node } from '../../core/model/records.ts';
import type { Authorship, Explanation, Origin } from '../../core/schemas/history.ts';
import type { JsonObject } from '../../core/values/json.ts';
import type { AuthoredChange } from '../store/history.ts';
import { eachChange } from '../store/history.ts';
import { findRecord } from '../store/records.ts';
import type { Db } from '../store/tables.ts';

const SEARCHED_CHANGES = 5000;

/** The layers that have a history, each with the fields that it takes from its record. */
const LAYER_VIEWS = {
  role: (role: JsonObject): JsonObject => ({ params: role.default_params ?? {} }),
  node: (node: JsonObject): JsonObject => ({ ...node, environment: declaredEnvironment(node as Node) }),
  override: ({ environment = null }: JsonObject): JsonObject => ({ environment }),
};

/** Gives each value of one layer the latest of `changes` that set it, and reads no further than that takes. */
async function addAuthors(
  values: Origin[],
  layer: keyof typeof LAYER_VIEWS,
  changes: AsyncIterable<AuthoredChange>,
): Promise<void> {
  const open = new Map(values.filter((origin) => origin.layer === layer).map((origin) => [origin.field, origin]));
  if (open.size === 0) return;
  const view = LAYER_VIEWS[layer];
  for await (const { kind, before, after, changeset, at, actor, stack, message, git_commit } of changes) {
    if (kind !== 'node' && kind !== 'role') continue;
    const authorship: Authorship = { changeset, at, actor, stack, message, git_commit };
    for (const { field } of changedFields(before && view(before), after && view(after))) {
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
  const node = await findRecord(tx, 'nodes', certname);
  if (!node) throw notFound();
  const role = await findRecord(tx, 'roles', node.role);
  const values = origins(node, role?.default_params ?? {}, resolved);
  for (const layer of withAuthors ? (['role', 'node', 'override'] as const) : []) {
    const subject = layer === 'role' ? { role: node.role } : { certname };
    await addAuthors(values, layer, eachChange(tx, { ...subject, limit: SEARCHED_CHANGES }));
  }
  return { certname, role: node.role, environment: node.environment, values, hiera_files: hieraFiles(node.role) };
}
