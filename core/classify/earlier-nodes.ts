import type { Groups } from '../match/groups.ts';
import { sendingAllBut } from '../model/class-parameters.ts';
import type { Node } from '../model/records.ts';
import { isEmpty, own } from '../values/json.ts';
import type { Layering } from './layering.ts';

// The history and snapshots hold nodes that were stored before schema 8. Migration 8 does the same to the table, in SQL.

/** The roles and groups under which such a node was served. */
export type EarlierLayers = Pick<Layering, 'groups' | 'below'>;

/** A text had an address only if all of it was one. */
function withEarlierAddresses(node: Node, groups: Groups): Node {
  const strict = { ...node, strict_addresses: true };
  const was = groups.matching(strict);
  const is = groups.matching(node);
  return was.length === is.length && was.every((group, at) => group === is[at]) ? node : strict;
}

/** A node was sent its own parameters of a class only if it was verbatim, or if its role or a group gave that class some too. */
function withEarlierSending(node: Node, earlier: EarlierLayers): Node {
  if (node.verbatim || Object.values(node.classes).every(isEmpty)) return node;
  const layers = earlier.below(node);
  const isUnsent = (name: string): boolean =>
    layers.every(({ values }) => isEmpty(own(values.classes ?? {}, name) ?? {}));
  return { ...node, send_class_params: sendingAllBut(node.classes, Object.keys(node.classes).filter(isUnsent)) };
}

/** Such a node with the fields that give it the answer that it had. */
export function fromEarlierSchema(node: Node, earlier: EarlierLayers): Node {
  return withEarlierSending(withEarlierAddresses(node, earlier.groups), earlier);
}
