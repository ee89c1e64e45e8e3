import { declaredClassifications } from '../../core/declared.ts';
import { sameJson } from '../../core/json.ts';
import type { DesiredSet, Served } from '../../core/schemas/stacks.ts';

/** Where what the server serves departs from what was declared, worked out here and not by the server. */
export function mismatches(desired: DesiredSet, served: Served): string[] {
  const declared = declaredClassifications(desired, Object.entries(served.role_defaults));
  const actuals = new Map(served.nodes.map((node) => [node.certname, node]));
  const wrong = [...declared].flatMap(([certname, expected]) => {
    const actual = actuals.get(certname);
    if (!actual) return `${certname} is not served`;
    const fields = (['classes', 'environment', 'parameters'] as const).filter(
      (field) => !sameJson(expected[field], actual[field]),
    );
    return fields.length > 0 ? `${certname} is served with other ${fields.join(' and ')}` : [];
  });
  const surplus = served.nodes.filter(({ certname }) => !declared.has(certname));
  return [...wrong, ...surplus.map(({ certname }) => `${certname} is still served`)];
}
