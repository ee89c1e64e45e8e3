import { NO_ROLE } from '../model/class-order.ts';
import { shownValues } from '../model/node-fields.ts';
import { declaredEnvironment } from '../model/placement.ts';
import type { Node } from '../model/records.ts';
import type { DesiredNode, Served } from '../schemas/stacks.ts';
import type { JsonObject } from '../values/json.ts';
import { plainOf } from '../values/value.ts';
import type { Classification } from './classification.ts';

// A node as the check after a commit gets it from a replica.

type ServedNode = Served['nodes'][number];

/** A stack of release 0.1.0 compares every field, so the later ones are there only where they are set. */
export function servedView(node: Node, { classes, parameters }: Classification): ServedNode {
  const { verbatim, no_environment, exact } = shownValues({ ...node, params: null, classes: null });
  return {
    certname: node.certname,
    classes: plainOf(classes) as ServedNode['classes'],
    environment: declaredEnvironment(node.placement),
    parameters: plainOf(parameters) as JsonObject,
    role: node.role === classes[0]?.[0] ? undefined : node.role,
    verbatim,
    no_environment,
    exact,
  };
}

/** The declaration that gives what is served, with the server's own order of the classes. */
export function servedDeclaration({ classes, parameters, role, ...fields }: ServedNode): DesiredNode {
  const names = classes.map(([name]) => name);
  return {
    ...fields,
    role: role ?? names[0] ?? NO_ROLE,
    params: parameters,
    classes: Object.fromEntries(classes),
    class_order: names,
  };
}
