import type { Groups } from '../match/groups.ts';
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

/**
 * Such a node with `strict_addresses`, if it needs that to keep its memberships among `groups`, which are those from
 * before schema 8. Call it before `fromEarlierSchema`, which depends on the node's groups.
 */
export function withEarlierAddresses(node: Node, groups: Groups): Node {
  const strict = { ...node, strict_addresses: true };
  const was = groups.matching(strict);
  const is = groups.matching(node);
  return was.length === is.length && was.every((group, at) => group === is[at]) ? node : strict;
}
