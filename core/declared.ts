import { type Classification, classify, toClasses } from './classification.ts';
import type { JsonObject } from './json.ts';
import { defines } from './reconcile.ts';
import type { DesiredSet } from './schemas/stacks.ts';

/** What each declared node should get. A role that the set only names has the defaults that the server holds. */
export function declaredClassifications(
  desired: DesiredSet,
  heldDefaults: [string, JsonObject][],
): Map<string, Classification> {
  const defaults = new Map(heldDefaults);
  for (const role of (desired.roles ?? []).filter(defines)) defaults.set(role.name, role.default_params ?? {});
  return new Map(
    desired.nodes.map(({ certname, role, environment, params, classes }) => [
      certname,
      classify({ role, environment, params: params ?? {}, classes: toClasses(classes) }, defaults.get(role) ?? {}),
    ]),
  );
}
