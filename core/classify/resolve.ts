import { decodeValues, type ExactValues } from '../model/exact.ts';
import type { LayerName } from '../model/layers.ts';
import type { GivenValues } from '../model/node-fields.ts';
import { declaredEnvironment, overrideOf } from '../model/placement.ts';
import type { Node } from '../model/records.ts';
import type { Params, Value } from '../values/value.ts';

// The one place where layers are merged. Lookups, plans, `explain`, the check after a commit and the gate read from it.
// The audit schema repeats it in SQL, and test/database/audit.test.ts holds that to this.

/** How a node is to be served. Only the node itself says this. */
export type Delivery = Pick<GivenValues, 'class_order' | 'verbatim' | 'no_environment'>;

export type LayerValues = Delivery & Pick<ExactValues, 'params' | 'classes'> & { role: string; environment: string };

/** What one source of values gives a node. */
export interface Layer {
  name: LayerName;
  /** The name of a group. */
  group?: string;
  /** Of a role or a group. */
  priority?: number;
  values: Partial<LayerValues>;
}

/** What a node says about itself. `environment` is the declared one, and `override` the one that it is held in. */
export type NodeToResolve = LayerValues & { override?: string };

/** A value, the layer that gave it, and what it replaced. */
export interface Resolved<Held = Value> {
  value: Held;
  layer: Layer;
  replaced?: Resolved<Held>;
}

export interface Resolution {
  role: Resolved<string>;
  environment: Resolved<string>;
  /** The names of a higher layer come after those of a lower one, in that layer's order. */
  params: Map<string, Resolved>;
  /** The classes that a layer lists. The role is among them only if one does. */
  classes: Map<string, { listed: Resolved<true>; params: Map<string, Resolved> }>;
  delivery: Delivery;
}

/** A declaration, or a node's fields with its role and its declared environment. */
export function declaredToResolve(node: GivenValues & { role: string; environment: string }): NodeToResolve {
  const { role, environment, class_order, verbatim, no_environment } = node;
  const { params, classes } = decodeValues(node);
  return { role, environment, params, classes, class_order, verbatim, no_environment };
}

export function toResolve(node: Node): NodeToResolve {
  const declared = declaredToResolve({ ...node, environment: declaredEnvironment(node.placement) });
  return { ...declared, override: overrideOf(node.placement)?.environment };
}

/** The layers of the node itself, lowest first. */
export function ownLayers(node: NodeToResolve): Layer[] {
  const { role, environment, params, classes, class_order, verbatim, no_environment, override } = node;
  return [
    { name: 'node', values: { role, environment, params, classes, class_order, verbatim, no_environment } },
    { name: 'override', values: { environment: override } },
  ];
}

function replace<Held>(replaced: Resolved<Held> | undefined, value: Held, layer: Layer): Resolved<Held> {
  return { value, layer, replaced };
}

function replaceKeys(resolved: Map<string, Resolved>, values: Params | undefined, layer: Layer): void {
  for (const [key, value] of Object.entries(values ?? {})) {
    const lower = resolved.get(key);
    if (lower) resolved.delete(key);
    resolved.set(key, replace(lower, value, layer));
  }
}

/**
 * What a node gets, with the origin of each value. `layers` lie under the node, lowest first. Parameters replace
 * key by key. Classes add up, and their parameters replace key by key.
 */
export function resolve(node: NodeToResolve, layers: Layer[]): Resolution {
  let role: Resolved<string> | undefined;
  let environment: Resolved<string> | undefined;
  const params: Resolution['params'] = new Map();
  const classes: Resolution['classes'] = new Map();
  for (const layer of [...layers, ...ownLayers(node)]) {
    const { values } = layer;
    if (values.role !== undefined) role = replace(role, values.role, layer);
    if (values.environment !== undefined) environment = replace(environment, values.environment, layer);
    replaceKeys(params, values.params, layer);
    for (const [className, given] of Object.entries(values.classes ?? {})) {
      const lower = classes.get(className);
      const merged = { listed: replace(lower?.listed, true as const, layer), params: lower?.params ?? new Map() };
      replaceKeys(merged.params, given, layer);
      classes.set(className, merged);
    }
  }
  const { class_order, verbatim, no_environment } = node;
  const delivery = { class_order, verbatim, no_environment };
  // The node's own layer always gives both.
  return { role: role as Resolved<string>, environment: environment as Resolved<string>, params, classes, delivery };
}

function withoutOrigins(resolved: Map<string, Resolved>): Params {
  return Object.fromEntries(Array.from(resolved, ([key, { value }]) => [key, value]));
}

/** The values without their origins. */
export function valuesOf({ role, environment, params, classes, delivery }: Resolution): LayerValues {
  return {
    role: role.value,
    environment: environment.value,
    params: withoutOrigins(params),
    classes: Object.fromEntries(Array.from(classes, ([name, its]) => [name, withoutOrigins(its.params)])),
    ...delivery,
  };
}
