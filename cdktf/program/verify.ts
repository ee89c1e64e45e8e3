import { declaredClassifier } from '../../core/classify/declared.ts';
import type { DesiredSet, Served } from '../../core/schemas/stacks.ts';
import { sameValue } from '../../core/values/compare.ts';
import { own } from '../../core/values/json.ts';

/** Where what the server serves departs from what was declared, worked out here and not by the server. */
export function mismatches(desired: DesiredSet, served: Served): string[] {
  const expectedOf = declaredClassifier(desired, Object.entries(served.role_defaults));
  const declared = new Set(desired.nodes.map(({ certname }) => certname));
  const unmerged = new Map(served.nodes.map((node) => [node.certname, node]));
  const wrong = desired.nodes.flatMap((node) => {
    const { certname } = node;
    const held = unmerged.get(certname);
    if (!held) return `${certname} is not served`;
    const defaults = own(served.role_defaults, held.classes[0]?.[0] ?? '');
    const [expected, actual] = [expectedOf(node), { ...held, parameters: { ...defaults, ...held.parameters } }];
    const fields = (['classes', 'environment', 'parameters'] as const).filter(
      (field) => !sameValue(expected[field], actual[field]),
    );
    return fields.length > 0 ? `${certname} is served with other ${fields.join(' and ')}` : [];
  });
  const surplus = served.nodes.filter(({ certname }) => !declared.has(certname));
  return [...wrong, ...surplus.map(({ certname }) => `${certname} is still served`)];
}
