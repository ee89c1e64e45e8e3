import type { Classification } from '../classify/classification.ts';
import { declaredClassifier } from '../classify/declared.ts';
import { servedDeclaration } from '../classify/served.ts';
import type { DesiredSet, Served } from '../schemas/stacks.ts';
import { differingEntries } from '../values/compare.ts';
import { own } from '../values/json.ts';
import type { Params } from '../values/value.ts';

// The check after a commit.

/** By the words that a message has for them. */
function partsOf({ classes, environment, imposesEnvironment, parameters, added, verbatim }: Classification): Params {
  return {
    classes,
    environment: [environment, imposesEnvironment],
    parameters: [parameters, verbatim ?? null],
    role: added.enc_role,
  };
}

/** Where what the server serves departs from what was declared, worked out here and not by the server. */
export function mismatches(desired: DesiredSet, served: Served): string[] {
  // The server sends each role's defaults once, so they are laid under each node here.
  const roles = Object.entries(served.role_defaults).map(([name, default_params]) => ({
    name,
    default_params,
    exact: own(served.role_exact ?? {}, name),
  }));
  const [expectedOf, actualOf] = [declaredClassifier(desired, roles), declaredClassifier({}, roles)];
  const declared = new Set(desired.nodes.map(({ certname }) => certname));
  const servedNodes = new Map(served.nodes.map((node) => [node.certname, node]));
  const wrong = desired.nodes.flatMap((node) => {
    const actual = servedNodes.get(node.certname);
    if (!actual) return `${node.certname} is not served`;
    const parts = differingEntries(partsOf(expectedOf(node)), partsOf(actualOf(servedDeclaration(actual))));
    return parts.length > 0 ? `${node.certname} is served with other ${parts.map(({ key }) => key).join(' and ')}` : [];
  });
  const surplus = served.nodes.filter(({ certname }) => !declared.has(certname));
  return [...wrong, ...surplus.map(({ certname }) => `${certname} is still served`)];
}
