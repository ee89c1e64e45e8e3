import { sameValue } from '../values/compare.ts';
import { compareText } from '../values/json.ts';
import type { Node } from './records.ts';

/**
 * The classes of a node in the order in which they are served: those that `stated` names as it has them, and the
 * others after them by name. The role comes first unless `stated` places it. The migrations repeat this in SQL.
 */
export function orderedClasses(role: string | null, further: string[], stated?: string[] | null): string[] {
  const roles = role === null ? [] : [role];
  const byName = [...roles, ...further.filter((name) => name !== role).sort(compareText)];
  if (!stated) return byName;
  const present = new Set(byName);
  const placed = stated.filter((name) => present.has(name));
  return [...new Set([...roles.filter((name) => !placed.includes(name)), ...placed, ...byName])];
}

/** The classes that a node lists itself, with its role, in their order. */
export function ownClassNames({
  role,
  classes,
  class_order,
}: Pick<Node, 'role' | 'classes' | 'class_order'>): string[] {
  return orderedClasses(role, Object.keys(classes), class_order);
}

/** The whole order that `stated` gives a node's own classes, or null if they would have it anyway. */
export function statedOrder(role: string | null, further: string[], stated: string[] | null): string[] | null {
  if (!stated) return null;
  const order = orderedClasses(role, further, stated);
  return sameValue(order, orderedClasses(role, further)) ? null : order;
}

/** The same for a role, whose name is `role`, or for a group. It has only the classes that they list. */
export function statedSharedOrder(role: string | null, listed: string[], stated: string[] | null): string[] | null {
  const present = new Set(listed);
  const order = statedOrder(role, listed, stated?.filter((name) => present.has(name)) ?? null);
  return order?.filter((name) => present.has(name)) ?? null;
}

/**
 * One order that keeps the order within each list, and otherwise goes by name. Where lists contradict each other, the
 * earlier list wins. The migrations repeat this in SQL.
 */
export function joinedOrder(lists: string[][]): string[] {
  const queues = lists.map((list) => new Set(list));
  const joined: string[] = [];
  for (;;) {
    const open = queues.filter(({ size }) => size > 0);
    const heads = open.map(([head = '']) => head);
    const isFree = (name: string): boolean => open.every((queue, at) => heads[at] === name || !queue.has(name));
    const next = heads.filter(isFree).sort(compareText)[0] ?? heads[0];
    if (next === undefined) return joined;
    joined.push(next);
    for (const queue of open) queue.delete(next);
  }
}

/** Whether the classes that are in both lists have another order in the second. */
export function isReordered(before: string[], after: string[]): boolean {
  const common = (names: string[], others: Set<string>): string[] => names.filter((name) => others.has(name));
  return !sameValue(common(before, new Set(after)), common(after, new Set(before)));
}
