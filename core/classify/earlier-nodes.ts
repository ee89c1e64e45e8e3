import { sendingAllBut } from '../model/class-parameters.ts';
import type { Node } from '../model/records.ts';
import { isEmpty, own } from '../values/json.ts';
import type { Layer } from './resolve.ts';

// The history and snapshots hold nodes that were stored before schema 8. Migration 8 does the same to the table, in SQL.

/**
 * Such a node with the fields that give it the answer that it had. It was sent its own parameters of a class only if it
 * was verbatim, or if its role or a group gave that class parameters too.
 */
export function fromEarlierSchema(node: Node, layersBelow: (node: Node) => Layer[]): Node {
  if (node.verbatim || Object.values(node.classes).every(isEmpty)) return node;
  const layers = layersBelow(node);
  const isUnsent = (name: string): boolean =>
    layers.every(({ values }) => isEmpty(own(values.classes ?? {}, name) ?? {}));
  return { ...node, send_class_params: sendingAllBut(node.classes, Object.keys(node.classes).filter(isUnsent)) };
}
