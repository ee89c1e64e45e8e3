import { type Classification, classify } from '../../core/classify/classification.ts';
import { declaredClassifier } from '../../core/classify/declared.ts';
import { toDeclaration } from '../../core/classify/enc-answer.ts';
import { layersBelow } from '../../core/classify/resolve.ts';
import { storedValues } from '../../core/model/node-fields.ts';
import type { DesiredSet, Served } from '../../core/schemas/stacks.ts';
import { differingEntries } from '../../core/values/compare.ts';
import { own } from '../../core/values/json.ts';

// The check after a commit.

/** The server sends each role's defaults once, so they are laid under each node here. */
function withDefaults(node: Served['nodes'][number], { role_defaults }: Served): Classification {
  const { certname, ...classification } = node;
  const declared = toDeclaration(certname, classification);
  if (!declared) return classification;
  const layers = layersBelow(own(role_defaults, declared.role));
  // The order of the classes is the server's, which is one of the things to check.
  return { ...classification, parameters: classify({ ...declared, ...storedValues(declared) }, layers).parameters };
}

/** Where what the server serves departs from what was declared, worked out here and not by the server. */
export function mismatches(desired: DesiredSet, served: Served): string[] {
  const expectedOf = declaredClassifier(desired, Object.entries(served.role_defaults));
  const declared = new Set(desired.nodes.map(({ certname }) => certname));
  const servedNodes = new Map(served.nodes.map((node) => [node.certname, node]));
  const wrong = desired.nodes.flatMap((node) => {
    const actual = servedNodes.get(node.certname);
    if (!actual) return `${node.certname} is not served`;
    const parts = differingEntries({ ...expectedOf(node) }, { ...withDefaults(actual, served) }).map(({ key }) => key);
    return parts.length > 0 ? `${node.certname} is served with other ${parts.join(' and ')}` : [];
  });
  const surplus = served.nodes.filter(({ certname }) => !declared.has(certname));
  return [...wrong, ...surplus.map(({ certname }) => `${certname} is still served`)];
}
