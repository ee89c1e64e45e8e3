import { classify } from '../classify/classification.ts';
import { declaredLayering } from '../classify/declared.ts';
import { Layering } from '../classify/layering.ts';
import { type DeclaredGroup, type DeclaredSet, toGroup, toNode } from '../model/declarations.ts';
import { byName, type Node } from '../model/records.ts';
import { differingEntries } from '../values/compare.ts';
import { own } from '../values/json.ts';
import type { Params } from '../values/value.ts';

// The check after a commit. Both sides go through `classify`, as a lookup does.

/** What a node is served, in the parts that a message names. */
function partsOf(node: Node, layering: Layering): Params {
  const classification = classify(node, layering.below(node));
  const {
    classes,
    classesByDefault = null,
    environment,
    imposesEnvironment,
    parameters,
    added,
    verbatim,
  } = classification;
  return {
    // Only a verbatim node's own class parameters have an order.
    classes: classes.map(([name, params]) => [
      name,
      params,
      node.verbatim && Object.keys(own(node.classes, name) ?? {}),
    ]),
    environment: [environment, imposesEnvironment],
    parameters: [parameters, verbatim ?? null],
    'sent class parameters': classesByDefault,
    role: added.enc_role ?? null,
  };
}

/** Where the groups that a server has for a stack depart from those that are declared. */
export function groupMismatches(declared: DeclaredGroup[], served: DeclaredGroup[]): string[] {
  const comparable = (groups: DeclaredGroup[]): Params =>
    Object.fromEntries(groups.map((group) => [group.name, { ...toGroup(group), description: '' }]));
  return differingEntries(comparable(declared), comparable(served)).map(({ key, before, after }) => {
    if (before === undefined) return `group ${key} is still served`;
    return `group ${key} is not served${after === undefined ? '' : ' as declared'}`;
  });
}

/** Where what a replica serves departs from what a stack declared. Groups are compared as records, and not by their nodes. */
export function mismatches(declared: DeclaredSet, served: DeclaredSet): string[] {
  const { roles = [], groups = [] } = served;
  const asDeclared = declaredLayering(declared, roles, []);
  const asServed = new Layering(byName(roles), []);
  const unchecked = byName(served.nodes);
  const wrong = declared.nodes.flatMap((node) => {
    const actual = unchecked.get(node.certname);
    if (!actual) return `${node.certname} is not served`;
    unchecked.delete(node.certname);
    const parts = differingEntries(partsOf(toNode(node), asDeclared), partsOf(toNode(actual), asServed));
    return parts.length > 0 ? `${node.certname} is served with other ${parts.map(({ key }) => key).join(' and ')}` : [];
  });
  return [
    ...groupMismatches(declared.groups ?? [], groups),
    ...wrong,
    ...Array.from(unchecked.keys(), (certname) => `${certname} is still served`),
  ];
}
