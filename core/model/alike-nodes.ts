import { Recent } from '../values/recent.ts';

function isAlike<Node extends object>(a: Node, b: Node): boolean {
  for (const field in a) if (field !== 'certname' && a[field] !== b[field]) return false;
  return Object.keys(a).length === Object.keys(b).length;
}

/**
 * Keeps a result for the nodes that differ only in their certname. It compares by identity, so it finds just the nodes
 * that were read from one value, as the hosts with equal ENC documents are.
 */
export class AlikeNodes<Node extends { certname: string; params?: unknown }, Result> {
  private readonly byParams = new Recent<unknown, { node: Node; result: Result }>();

  get(node: Node): Result | undefined {
    const known = this.byParams.get(node.params);
    return known && isAlike(known.node, node) ? known.result : undefined;
  }

  set(node: Node, result: Result): Result {
    return this.byParams.set(node.params, { node, result }).result;
  }
}
