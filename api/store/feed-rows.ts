import { type EarlierLayers, fromEarlierSchema } from '../../core/classify/earlier-nodes.ts';
import type { RoleValues } from '../../core/classify/layering.ts';
import { decodeValues } from '../../core/codec/exact-text.ts';
import { decodeNode } from '../../core/codec/records.ts';
import { toNode } from '../../core/model/declarations.ts';
import { assignedTo, type Placement } from '../../core/model/placement.ts';
import type { Node } from '../../core/model/records.ts';
import type { DesiredNode } from '../../core/schemas/stacks.ts';
import { NODE_COLUMNS, nodeToRow } from './rows.ts';

// Nodes and roles as a replica reads them, holds them and writes them to its snapshot. Their values stay JSON text, which
// takes far less memory than the objects.

export interface FeedNode {
  certname: string;
  /** Empty if it has none. Null when the node is gone. */
  role: string | null;
  environment: string;
  declared_environment: string;
  stack: string | null;
  /** A list of the values of `NODE_COLUMNS`. */
  values: string;
}

export type FeedRole = [default_params: string, exact: string | null, classes: string, class_order: string | null];

export function desiredFromFeed({ certname, role, declared_environment, values }: FeedNode): DesiredNode {
  const desired: Record<string, unknown> = { certname, role, environment: declared_environment };
  const list: unknown[] = JSON.parse(values);
  for (const [index, column] of NODE_COLUMNS.entries()) desired[column] = list[index];
  return desired as DesiredNode;
}

/** An override lacks its end and its reason. The `plain` form of the values is enough for a match, and far cheaper. */
export function nodeFromFeed(row: FeedNode, form: 'whole' | 'plain'): Node {
  const desired = desiredFromFeed(row);
  if (form === 'plain') desired.exact = null;
  const declared = decodeNode(desired);
  const placement: Placement =
    row.environment === row.declared_environment
      ? assignedTo(declared.environment)
      : { kind: 'override', environment: row.environment, previous: declared.environment, until: null, reason: null };
  return toNode(declared, row.stack, placement);
}

/** A row of a snapshot from before schema 8 with every column, so that under these layers it gives the answer that it gave. */
export function completedFeedRow(row: FeedNode, earlier: EarlierLayers): FeedNode {
  const columns = nodeToRow(fromEarlierSchema(nodeFromFeed(row, 'plain'), earlier));
  const added = NODE_COLUMNS.slice(JSON.parse(row.values).length).map(
    (column) => `,${JSON.stringify(columns[column])}`,
  );
  return { ...row, values: `${row.values.slice(0, -1)}${added.join('')}]` };
}

export function roleFromFeed([default_params, exact, classes, order]: FeedRole): RoleValues {
  const values = decodeValues({ default_params: JSON.parse(default_params), classes: JSON.parse(classes), exact });
  return { ...values, class_order: JSON.parse(order ?? 'null') };
}

/** A `DesiredRole` as JSON. The values are not parsed, because psql may have nested them too deep for that. */
export function roleJsonFromFeed(name: string, [default_params, exact, classes, order]: FeedRole): string {
  return `{"name":${JSON.stringify(name)},"default_params":${default_params},"classes":${classes},"class_order":${order},"exact":${JSON.stringify(exact)}}`;
}
