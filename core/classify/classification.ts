import { orderedClasses } from '../model/class-order.ts';
import { asSent } from '../model/class-parameters.ts';
import { imposedEnvironment, statusOf } from '../model/placement.ts';
import type { Classes, Node } from '../model/records.ts';
import { own } from '../values/json.ts';
import type { Params, Value } from '../values/value.ts';
import { type Layer, type Resolution, resolve, statedClassOrder, valuesOf } from './resolve.ts';

/** The parameters that encapi adds to the final form. */
export type AddedParameters = { enc_env?: Value; enc_role?: Value };

/** What a node gets, before it is written in one of the ENC forms. */
export type Classification = {
  /** In the order in which they are served. */
  classes: [name: string, params: Params][];
  environment: string;
  /** False where the agent chooses. */
  imposesEnvironment: boolean;
  parameters: Params;
  added: AddedParameters;
  /** Only for a verbatim node: the names of its own parameters, in their order. */
  verbatim?: string[];
  /** Only for a node that keeps class parameters back: `classes` for a compiler that does not ask for those. */
  classesByDefault?: Classification['classes'];
};

/** `enc_role` lists the classes with the role first, because that is where manifests read their Hiera role from. */
export function addedParameters(role: string | null, classes: string[], environment: string): AddedParameters {
  const others = classes.filter((name) => name !== role);
  return { enc_env: environment, enc_role: role === null ? others : [role, ...others] };
}

/** A verbatim node that sets one of these itself goes on giving Puppet its own value. */
function addedTo(node: Node, classes: string[], environment: string): AddedParameters {
  if (!node.enc_variables) return {};
  const added = addedParameters(node.role, classes, environment);
  if (!node.verbatim) return added;
  const { enc_env = added.enc_env, enc_role = added.enc_role } = node.params;
  // A script that sets enc_role gives no enc_env to a host without an environment.
  const lacksEncEnv = node.placement.environment === null && !('enc_env' in node.params);
  return lacksEncEnv && 'enc_role' in node.params ? { enc_role } : { enc_env, enc_role };
}

/** What a node is served. Every lookup, check and preview gets it from here. */
export function classify(node: Node, layers: Layer[]): Classification {
  const { role, placement } = node;
  const { params, classes } = valuesOf(resolve(node, layers));
  const environment = statusOf(placement.environment);
  const names = orderedClasses(role, Object.keys(classes), statedClassOrder(node, layers));
  const inOrder = (given: Classes): Classification['classes'] => names.map((name) => [name, own(given, name) ?? {}]);
  const classification: Classification = {
    classes: inOrder(classes),
    environment,
    imposesEnvironment: imposedEnvironment(placement, node.verbatim) !== undefined,
    parameters: params,
    added: addedTo(node, names, environment),
  };
  const sent = asSent(node);
  if (sent !== node) classification.classesByDefault = inOrder(valuesOf(resolve(sent, layers)).classes);
  if (node.verbatim) classification.verbatim = Object.keys(node.params);
  return classification;
}

/** `resolve`, except that a layer's `enc_env` or `enc_role` loses to the one that encapi adds, as it does for Puppet. */
export function resolveFinally(node: Node, layers: Layer[]): Resolution {
  const resolution = resolve(node, layers);
  if (!resolution.params.has('enc_env') && !resolution.params.has('enc_role')) return resolution;
  const layer: Layer = { name: 'encapi', values: { params: classify(node, layers).added } };
  for (const [name, value] of Object.entries(layer.values.params ?? {})) {
    const replaced = resolution.params.get(name);
    const isKept = node.verbatim && replaced?.layer.name === 'node';
    if (replaced && !isKept) resolution.params.set(name, { value, layer, replaced });
  }
  return resolution;
}

export function classNames(classification: Pick<Classification, 'classes'>): string[] {
  return classification.classes.map(([name]) => name);
}

export function hasClassParameters({ classes }: Pick<Classification, 'classes'>): boolean {
  return classes.some(([, params]) => Object.keys(params).length > 0);
}

/** The parameters of the final form. */
export function finalParameters({ parameters, added }: Classification): Params {
  // V8 gives each object that starts as a spread a hidden class of its own, which a replica would pay for in memory.
  return Object.fromEntries([...Object.entries(parameters), ...Object.entries(added)]);
}
