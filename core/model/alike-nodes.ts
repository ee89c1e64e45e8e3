import { LIMITS } from '../errors/limits.ts';
import { Recent } from '../values/recent.ts';

type Fields = Record<string, unknown>;

/** Unlike `sameValue`, it tells orders of keys apart, and gives up on a value that is nested too deep to be valid. */
function isIdentical(a: unknown, b: unknown, room: number, ignoredKey?: string): boolean {
  if (Object.is(a, b)) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || !a || !b || room === 0) return false;
  if (Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return false;
  const keys = Object.keys(a);
  const others = Object.keys(b);
  const isShared = (key: string, index: number): boolean =>
    key === others[index] && (key === ignoredKey || isIdentical((a as Fields)[key], (b as Fields)[key], room - 1));
  return keys.length === others.length && keys.every(isShared);
}

interface AnyNode {
  certname: string;
  role?: string | null;
  params?: unknown;
  exact?: string | null;
  verbatim?: boolean | null;
}

/** It is undefined for a node that is not worth comparing. */
function keyOf({ role, params, exact, verbatim }: AnyNode): unknown {
  if (exact) return `${role} ${exact}`;
  return verbatim ? params : undefined;
}

/**
 * Keeps a result for the nodes that differ only in their certname. It looks among those that have the same exact text,
 * or are verbatim with the same object as their parameters, as the hosts with equal ENC documents do.
 */
export class AlikeNodes<Node extends AnyNode, Result> {
  private readonly recent = new Recent<unknown, { node: Node; result: Result }>();

  get(node: Node): Result | undefined {
    const known = this.recent.get(keyOf(node));
    return known && isIdentical(known.node, node, LIMITS.nesting, 'certname') ? known.result : undefined;
  }

  set(node: Node, result: Result): Result {
    const key = keyOf(node);
    if (key !== undefined) this.recent.set(key, { node, result });
    return result;
  }
}

/** Returns a function that converts alike nodes only once. The results share all but their certname. */
export function onceForAlike<Node extends AnyNode, Result extends { certname: string }>(
  convert: (node: Node) => Result,
): (node: Node) => Result {
  const converted = new AlikeNodes<Node, Result>();
  return (node) => {
    const alike = converted.get(node);
    return alike ? { ...alike, certname: node.certname } : converted.set(node, convert(node));
  };
}
