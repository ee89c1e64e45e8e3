import { imposesEnvironment } from '../model/node-fields.ts';
import { declaredEnvironment } from '../model/placement.ts';
import type { Node } from '../model/records.ts';

/** The environment that Puppet is told to use once any override has ended. */
export function imposedEnvironment(node: Node): string | undefined {
  const environment = declaredEnvironment(node.placement);
  return imposesEnvironment(node, environment) ? environment : undefined;
}
