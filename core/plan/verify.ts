import type { Classification } from '../classify/classification.ts';
import { classifyDeclared, declaredLayering } from '../classify/declared.ts';
import { servedDeclaration } from '../classify/served.ts';
import { type DesiredGroup, type DesiredSet, type Served, toGroup } from '../schemas/stacks.ts';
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

/** Where the groups that a server has for a stack depart from those that are declared. */
export function groupMismatches(declared: DesiredGroup[], served: DesiredGroup[]): string[] {
  const byName = (groups: DesiredGroup[]): Params =>
    Object.fromEntries(groups.map((group) => [group.name, { ...toGroup(group, null), description: '' }]));
  return differingEntries(byName(declared), byName(served)).map(({ key, before, after }) => {
    if (before === undefined) return `group ${key} is still served`;
    return `group ${key} is not served${after === undefined ? '' : ' as declared'}`;
  });
}

/** Where what the server serves departs from what was declared, worked out here and not by the server. */
export function mismatches(desired: DesiredSet, served: Served): string[] {
  // The server sends each role's values once, so they are laid under each node here. Groups are compared as records.
  const roles = Object.entries(served.role_defaults).map(([name, default_params]) => ({
    name,
    default_params,
    classes: own(served.role_classes ?? {}, name),
    exact: own(served.role_exact ?? {}, name),
  }));
  const [asDeclared, asServed] = [declaredLayering(desired, roles, []), declaredLayering({}, roles, [])];
  const declared = new Set(desired.nodes.map(({ certname }) => certname));
  const servedNodes = new Map(served.nodes.map((node) => [node.certname, node]));
  const wrong = desired.nodes.flatMap((node) => {
    const actual = servedNodes.get(node.certname);
    if (!actual) return `${node.certname} is not served`;
    const parts = differingEntries(
      partsOf(classifyDeclared(node, null, asDeclared)),
      partsOf(classifyDeclared(servedDeclaration(actual), null, asServed)),
    );
    return parts.length > 0 ? `${node.certname} is served with other ${parts.map(({ key }) => key).join(' and ')}` : [];
  });
  const surplus = served.nodes.filter(({ certname }) => !declared.has(certname));
  return [
    ...groupMismatches(desired.groups ?? [], served.groups ?? []),
    ...wrong,
    ...surplus.map(({ certname }) => `${certname} is still served`),
  ];
}
