import { hieraFiles, origins } from '../core/explain.ts';
import { notFound } from '../core/faults.ts';
import { changedFields } from '../core/fields.ts';
import type { JsonObject } from '../core/json.ts';
import type { Node } from '../core/model.ts';
import { declaredEnvironment } from '../core/placement.ts';
import type { Authorship, Explanation, HistoryEntry, HistoryFilter, Origin } from '../core/schemas/history.ts';
import type { Services } from './services.ts';
import { type AuthoredChange, listChanges } from './store/history.ts';
import { findRecord } from './store/records.ts';
import type { Db } from './store/tables.ts';
import { snapshot } from './store/transactions.ts';

const SEARCHED_CHANGES = 5000;

export async function readHistory(db: Db, filter: HistoryFilter): Promise<HistoryEntry[]> {
  const changes = await listChanges(db, filter);
  return changes.map(({ before, after, ...entry }) => ({
    ...entry,
    fields: changedFields(before, after).filter(({ field }) => field !== 'override_environment'),
  }));
}

/** For each field, the latest of `changes` that set it. */
function lastSetters(changes: AuthoredChange[], view: (record: JsonObject) => JsonObject): Map<string, Authorship> {
  const setters = new Map<string, Authorship>();
  for (const { before, after, changeset, at, actor, stack, message, git_commit } of changes.toReversed()) {
    for (const { field } of changedFields(before && view(before), after && view(after))) {
      setters.set(field, { changeset, at, actor, stack, message, git_commit });
    }
  }
  return setters;
}

async function withAuthors(db: Db, node: Node, values: Origin[]): Promise<Origin[]> {
  const ofNode = (await listChanges(db, { certname: node.certname, limit: SEARCHED_CHANGES })).filter(
    ({ kind }) => kind === 'node',
  );
  const ofRole = await listChanges(db, { role: node.role, limit: SEARCHED_CHANGES });
  const setters: Partial<Record<Origin['layer'], Map<string, Authorship>>> = {
    role: lastSetters(ofRole, (role) => ({ params: role.default_params ?? {} })),
    node: lastSetters(ofNode, (record) => ({ ...record, environment: declaredEnvironment(record as Node) })),
    override: lastSetters(ofNode, (record) => record),
  };
  return values.map((origin) => ({ ...origin, set_by: setters[origin.layer]?.get(origin.field) }));
}

export async function explainNode(
  { db, classifier, follower }: Services,
  asked: string,
  authors: boolean,
): Promise<Explanation> {
  await follower.confirm();
  const certname = follower.estate.find(asked)?.certname;
  if (certname === undefined) throw notFound();
  const resolved = await classifier.resolve(certname);
  return snapshot(db, async (tx) => {
    const node = await findRecord(tx, 'nodes', certname);
    if (!node) throw notFound();
    const role = await findRecord(tx, 'roles', node.role);
    const values = origins(node, role?.default_params ?? {}, resolved);
    return {
      certname,
      role: node.role,
      environment: node.environment,
      values: authors ? await withAuthors(tx, node, values) : values,
      hiera_files: hieraFiles(node.role),
    };
  });
}
