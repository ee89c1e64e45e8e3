import type { LayerName } from '../model/layers.ts';
import type { NodeField, NodeValues } from '../model/node-fields.ts';
import { fieldsOf } from '../model/node-fields.ts';
import { declaredEnvironment, overrideOf } from '../model/placement.ts';
import type { Node } from '../model/records.ts';
import type { Json, JsonObject } from '../values/json.ts';

// The one place where layers are merged. Lookups, plans, `explain`, the check after a commit and the gate read from it.
// The audit schema repeats it in SQL, and test/audit.test.ts holds that to this.

/** What one source of values gives a node. */
export interface Layer {
  name: LayerName;
  values: Partial<NodeValues> & { role?: string; environment?: string };
}

/** What a node says about itself. `environment` is the declared one, and `override` the one that it is held in. */
export type NodeToResolve = NodeValues & { role: string; environment: string; override?: string };

/** A value, the layer that gave it, and what it replaced, highest layer first. */
export interface Resolved<Value = Json> {
  value: Value;
  layer: LayerName;
  overrides: { layer: LayerName; value: Value }[];
}

export interface Resolution extends Record<NodeField, unknown> {
  role: Resolved<string>;
  environment: Resolved<string>;
  params: Map<string, Resolved>;
  /** The classes that a layer lists. The role is among them only if one does. */
  classes: Map<string, { listed: Resolved<true>; params: Map<string, Resolved> }>;
}

export function toResolve(node: Node): NodeToResolve {
  return {
    ...node,
    environment: declaredEnvironment(node.placement),
    override: overrideOf(node.placement)?.environment,
  };
}

export function roleLayer(defaults: JsonObject | undefined): Layer {
  return { name: 'role', values: { params: defaults } };
}

/** The layers under a node, lowest first. `resolved` is what the distro resolver gives. */
export function layersBelow(roleDefaults: JsonObject | undefined, resolved?: JsonObject): Layer[] {
  return [{ name: 'resolver', values: { params: resolved } }, roleLayer(roleDefaults)];
}

/** The layers of the node itself, lowest first. */
export function ownLayers(node: NodeToResolve): Layer[] {
  const { role, environment, override } = node;
  return [
    { name: 'node', values: { role, environment, ...fieldsOf(node) } },
    { name: 'override', values: { environment: override } },
  ];
}

function replace<Value>(lower: Resolved<Value> | undefined, value: Value, layer: LayerName): Resolved<Value> {
  return { value, layer, overrides: lower ? [{ layer: lower.layer, value: lower.value }, ...lower.overrides] : [] };
}

function replaceKeys(resolved: Map<string, Resolved>, values: JsonObject | undefined, layer: LayerName): void {
  for (const [key, value] of Object.entries(values ?? {})) resolved.set(key, replace(resolved.get(key), value, layer));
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
  for (const { name, values } of [...layers, ...ownLayers(node)]) {
    if (values.role !== undefined) role = replace(role, values.role, name);
    if (values.environment !== undefined) environment = replace(environment, values.environment, name);
    replaceKeys(params, values.params, name);
    for (const [className, given] of Object.entries(values.classes ?? {})) {
      const lower = classes.get(className);
      const merged = { listed: replace(lower?.listed, true as const, name), params: lower?.params ?? new Map() };
      replaceKeys(merged.params, given, name);
      classes.set(className, merged);
    }
  }
  // The node's own layer always gives both.
  return { role: role as Resolved<string>, environment: environment as Resolved<string>, params, classes };
}

function plain(resolved: Map<string, Resolved>): JsonObject {
  return Object.fromEntries(Array.from(resolved, ([key, { value }]) => [key, value]));
}

/** The values without their origins. */
export function valuesOf({ role, environment, params, classes }: Resolution): Required<Layer['values']> {
  return {
    role: role.value,
    environment: environment.value,
    params: plain(params),
    classes: Object.fromEntries(Array.from(classes, ([name, its]) => [name, plain(its.params)])),
  };
}
