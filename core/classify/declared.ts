import { defines } from '../plan/reconcile.ts';
import type { DesiredNode, DesiredSet } from '../schemas/stacks.ts';
import type { JsonObject } from '../values/json.ts';
import { type Classification, classify, toClasses } from './classification.ts';

/** Gives what a declared node should get. A role that the set only names has the defaults that the server holds. */
export function declaredClassifier(
  desired: DesiredSet,
  heldDefaults: [string, JsonObject][],
): (node: DesiredNode) => Classification {
  const defaults = new Map(heldDefaults);
  for (const role of (desired.roles ?? []).filter(defines)) defaults.set(role.name, role.default_params ?? {});
  return ({ role, environment, params, classes }) =>
    classify({ role, environment, params: params ?? {}, classes: toClasses(classes) }, defaults.get(role) ?? {});
}
