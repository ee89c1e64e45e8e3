import { storedValues } from '../model/node-fields.ts';
import type { DesiredNode, DesiredSet } from '../schemas/stacks.ts';
import { defines } from '../schemas/stacks.ts';
import type { JsonObject } from '../values/json.ts';
import { type Classification, classify } from './classification.ts';
import { layersBelow } from './resolve.ts';

/** Gives what a declared node should get. A role that the set only names has the defaults that the server holds. */
export function declaredClassifier(
  desired: DesiredSet,
  storedDefaults: [string, JsonObject][],
): (node: DesiredNode) => Classification {
  const defaults = new Map(storedDefaults);
  for (const role of (desired.roles ?? []).filter(defines)) defaults.set(role.name, role.default_params ?? {});
  return (node) => classify({ ...node, ...storedValues(node) }, layersBelow(defaults.get(node.role)));
}
