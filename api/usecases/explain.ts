import { explanationOf } from '../../core/classify/explain.ts';
import { explainFacts } from '../../core/classify/explain-facts.ts';
import { admissionFailure, failureError } from '../../core/classify/fact-failures.ts';
import { groupLayer, Layering, roleLayer } from '../../core/classify/layering.ts';
import { type Layer, ownLayers } from '../../core/classify/resolve.ts';
import { notFound } from '../../core/errors/encapi-error.ts';
import { admittedNode } from '../../core/match/groups.ts';
import { changedFields, parameterOfField, UNSENT } from '../../core/model/field-changes.ts';
import type { LayerName } from '../../core/model/layers.ts';
import { byName, isRecordKind } from '../../core/model/records.ts';
import type { Authorship, Explanation, HistoryFilter, Origin } from '../../core/schemas/history.ts';
import type { JsonObject } from '../../core/values/json.ts';
import { factsOfHosts, knowing } from '../store/facts.ts';
import { readGroups } from '../store/groups.ts';
import { eachChange, maySet } from '../store/history.ts';
import { findRecord } from '../store/records.ts';
import { type NodeRow, nodeFromRow, TABLES } from '../store/rows.ts';
import type { Db } from '../store/tables.ts';
import { type Reader, shownTo } from './reader.ts';

// Explains a node or an admitted host: each value with its layer, and the changeset that last set it.

const SEARCHED_CHANGES = 5000;

/** What a row of the history gave to a layer. */
function layerValues(name: LayerName, row: JsonObject | null): Layer['values'] | undefined {
  if (!row) return undefined;
  if (name === 'role') return roleLayer(TABLES.role.fromRow(row as never)).values;
  const group = name === 'group' && TABLES.group.fromRow(row as never);
  if (group) return { ...groupLayer(group).values, ...group.admit };
  return ownLayers(nodeFromRow(row as NodeRow)).find((layer) => layer.name === name)?.values;
}

/** Finds, for each value of one layer, the latest change of its record that set it. It stops reading once it has them all. */
async function addAuthors(tx: Db, values: Origin[], layer: LayerName, filter: HistoryFilter): Promise<void> {
  const open = new Map(values.map((origin) => [origin.field.replace(UNSENT, ''), origin]));
  if (open.size === 0) return;
  const openParameters = (): string[] => [...open.keys()].flatMap((field) => parameterOfField(field) ?? []);
  const changes = eachChange(tx, { ...filter, limit: SEARCHED_CHANGES }, () => maySet(openParameters()));
  for await (const { kind, before, after, changeset, at, actor, stack, message, git_commit } of changes) {
    if (!isRecordKind(kind)) continue;
    const authorship: Authorship = { changeset, at, actor, stack, message, git_commit };
    for (const { field } of changedFields(layerValues(layer, before), layerValues(layer, after))) {
      const origin = open.get(field);
      if (origin) origin.set_by = authorship;
      open.delete(field);
    }
    if (open.size === 0) return;
  }
}

export interface ExplainRequest extends Reader {
  certname: string;
  /** What the distro resolver gives. */
  resolved: JsonObject | undefined;
}

export async function explainNode(tx: Db, { certname, resolved, readsAll }: ExplainRequest): Promise<Explanation> {
  const listed = await findRecord(tx, 'node', certname);
  const known = await factsOfHosts(tx, [certname]);
  const groups = knowing(await readGroups(tx), known);
  const admitting = listed ? [] : groups.admitting(certname);
  const node = listed ?? (admitting[0] && admittedNode(admitting[0], certname));
  const undecided = node ? undefined : admissionFailure(groups, certname);
  if (!node) throw undecided ? failureError(undecided) : notFound();
  const role = node.role && (await findRecord(tx, 'role', node.role));
  const layering = new Layering(byName(role ? [role] : []), groups, await shownTo(tx, { readsAll }));
  const explanation = explanationOf(node, layering, admitting, resolved, readsAll);
  const host = { node, isListed: listed !== undefined, stored: known.get(certname.toLowerCase()) };
  explanation.facts = explainFacts(layering, host, readsAll);
  const sources: [LayerName, HistoryFilter][] = [
    ['role', { role: explanation.role }],
    ...(explanation.groups ?? []).map(({ name }): [LayerName, HistoryFilter] => ['group', { group: name }]),
    ['node', { certname }],
    ['override', { certname }],
  ];
  for (const [layer, filter] of readsAll ? sources : []) {
    const values = explanation.values.filter((origin) => origin.layer === layer && origin.group === filter.group);
    await addAuthors(tx, values, layer, filter);
  }
  return explanation;
}
