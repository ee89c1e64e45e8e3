import { joinedOrder } from '../model/class-order.ts';
import { declarationOf } from '../model/declarations.ts';
import { byPrecedence, type LayerRank } from '../model/layers.ts';
import { overrideOf } from '../model/placement.ts';
import type { Node, NodeValues } from '../model/records.ts';
import { compareText } from '../values/json.ts';
import type { Params, Value } from '../values/value.ts';

// The one place where layers are merged. Lookups, plans, `explain`, the check after a commit and the gate read from it.
// The audit schema repeats it in SQL, and test/database/audit.test.ts checks that the two agree.

type LayerValues = NodeValues & { role: string | null; environment: string | null };

/** What one source of values gives a node. */
export interface Layer extends LayerRank {
  values: Partial<LayerValues>;
}

/** A value, the layer that gave it, and what it replaced. */
export interface Resolved<Held = Value> {
  value: Held;
  layer: Layer;
  replaced?: Resolved<Held>;
}

export interface Resolution {
  environment: Resolved<string | null>;
  /** The names of a higher layer come after those of a lower one, in that layer's order. */
  params: Map<string, Resolved>;
  /** The classes that a layer lists. The role is among them only if one does. */
  classes: Map<string, { listed: Resolved<true>; params: Map<string, Resolved> }>;
}

/** The layer of the node itself, and that of its override. */
export function ownLayers(node: Node): [Layer, Layer] {
  return [
    { name: 'node', values: declarationOf(node) },
    { name: 'override', values: { environment: overrideOf(node.placement)?.environment } },
  ];
}

/**
 * The order of all classes of a node, or null for the usual one. A node that states an order has its classes first, and the
 * others keep the order of each layer. The role comes first unless the node or the role's own list places it.
 */
export function statedClassOrder({ role, classes, class_order }: Node, layers: Layer[]): string[] | null {
  if (!layers.some(({ values }) => values.class_order)) return class_order;
  const ofRole = layers.find(({ name }) => name === 'role')?.values.class_order;
  const isRolePlaced = role !== null && (ofRole?.indexOf(role) ?? 0) > 0;
  const first = class_order ?? (role === null || isRolePlaced ? [] : [role]);
  const taken = new Set(first);
  const listOf = ({ name, values }: Layer): string[] =>
    (values.class_order ?? Object.keys(values.classes ?? {}).sort(compareText)).filter(
      (listed) => !taken.has(listed) && (name === 'role' || listed !== role),
    );
  const highestFirst: Layer[] = [{ name: 'node', values: { classes } }, ...layers.toSorted(byPrecedence).reverse()];
  return [...first, ...joinedOrder(highestFirst.map(listOf))];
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
 * What a node gets, with the origin of each value. `layers` are all but the node's own, in any order.
 * Parameters replace key by key. Classes add up, and their parameters replace key by key.
 */
export function resolve(node: Node, layers: Layer[]): Resolution {
  let environment: Resolution['environment'] | undefined;
  const params: Resolution['params'] = new Map();
  const classes: Resolution['classes'] = new Map();
  for (const layer of [...layers, ...ownLayers(node)].sort(byPrecedence)) {
    const { values } = layer;
    if (values.environment !== undefined) environment = replace(environment, values.environment, layer);
    replaceKeys(params, values.params, layer);
    for (const [className, given] of Object.entries(values.classes ?? {})) {
      const lower = classes.get(className);
      const merged = { listed: replace(lower?.listed, true as const, layer), params: lower?.params ?? new Map() };
      replaceKeys(merged.params, given, layer);
      classes.set(className, merged);
    }
  }
  // The node's own layer always gives an environment.
  return { environment: environment as Resolution['environment'], params, classes };
}

function withoutOrigins(resolved: Map<string, Resolved>): Params {
  return Object.fromEntries(Array.from(resolved, ([key, { value }]) => [key, value]));
}

/** The values without their origins. */
export function valuesOf({ params, classes }: Resolution): Pick<NodeValues, 'params' | 'classes'> {
  return {
    params: withoutOrigins(params),
    classes: Object.fromEntries(Array.from(classes, ([name, its]) => [name, withoutOrigins(its.params)])),
  };
}
