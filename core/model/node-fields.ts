import { sameValue } from '../values/compare.ts';
import type { Json, JsonObject } from '../values/json.ts';
import { sortKeys } from '../values/json.ts';
import { orderedClasses } from './class-order.ts';
import { canonicalExact, mergedExact } from './exact.ts';
import { TESTING } from './placement.ts';

// The fields that a node declares besides its certname, role and environment. Storage, views and writes follow
// from this table. Where a field needs code of its own, a `Record<NodeField, ...>` makes the compiler ask for it.

/** Class name to class parameters. */
export type Classes = Record<string, JsonObject>;

function flag(given?: boolean | null): boolean {
  return given ?? false;
}

/**
 * The key is also the column, and the field in requests and inventories. `toStored` gives the default for a field
 * that is left out. With `keptWhenOmitted`, a PUT that leaves it out keeps the stored value, since the Go clients do not know it.
 * Snapshots hold the values in this order, so a new field goes last.
 */
export const NODE_FIELDS = {
  params: { toStored: (given?: JsonObject | null): JsonObject => given ?? {}, keptWhenOmitted: false },
  classes: {
    toStored: (given?: Record<string, JsonObject | null> | null): Classes =>
      Object.fromEntries(Object.entries(given ?? {}).map(([name, params]) => [name, params ?? {}])),
    keptWhenOmitted: true,
  },
  class_order: { toStored: (given?: string[] | null): string[] | null => given ?? null, keptWhenOmitted: true },
  verbatim: { toStored: flag, keptWhenOmitted: true },
  /** A verbatim node that names no environment is stored in `testing`, and this tells it from one that names `testing`. */
  no_environment: { toStored: flag, keptWhenOmitted: true },
  exact: { toStored: (given?: string | null): string | null => given || null, keptWhenOmitted: true },
} satisfies Record<string, { toStored: (given?: never) => Json; keptWhenOmitted: boolean }>;

export type NodeField = keyof typeof NODE_FIELDS;
export const NODE_FIELD_NAMES = Object.keys(NODE_FIELDS) as NodeField[];

/** The fields as they are stored. */
export type NodeValues = { [Field in NodeField]: ReturnType<(typeof NODE_FIELDS)[Field]['toStored']> };
/** The fields as a request or an inventory gives them. */
export type GivenValues = { [Field in NodeField]?: Parameters<(typeof NODE_FIELDS)[Field]['toStored']>[0] };
/** The fields as replies show them. */
export type ShownValues = { [Field in NodeField]?: NonNullable<NodeValues[Field]> };

export function byField<Value>(make: (field: NodeField, index: number) => Value): Record<NodeField, Value> {
  const values = {} as Record<NodeField, Value>;
  for (const [index, field] of NODE_FIELD_NAMES.entries()) values[field] = make(field, index);
  return values;
}

/** Just the fields, each with its default if it is left out. */
export function fieldsOf(given: GivenValues): NodeValues {
  return byField((field) => NODE_FIELDS[field].toStored(given[field] as never)) as NodeValues;
}

/** The fields without whatever has no effect, so that two nodes that mean the same are equal. */
export function storedValues(given: GivenValues, role: string, declaredEnvironment: string): NodeValues {
  const values = fieldsOf(given);
  if (values.class_order) {
    const names = Object.keys(values.classes);
    const order = orderedClasses(role, names, values.class_order);
    values.class_order = sameValue(order, orderedClasses(role, names)) ? null : order;
  }
  values.no_environment &&= values.verbatim && declaredEnvironment === TESTING;
  values.exact = canonicalExact(values);
  return values;
}

export function valuesAfterPut(given: GivenValues, stored: NodeValues | undefined): GivenValues {
  const source = (field: NodeField): unknown =>
    given[field] ?? (NODE_FIELDS[field].keptWhenOmitted ? stored?.[field] : undefined);
  return { ...(byField(source) as GivenValues), exact: mergedExact(stored?.exact ?? null, given.exact) };
}

/** The fields of a node that sets none. */
export const FIELD_DEFAULTS = fieldsOf({});

/** With sorted keys, and undefined where a field has its default. */
export function shownValues(given: GivenValues): ShownValues {
  const shown = (field: NodeField): unknown => {
    const value = given[field] ?? FIELD_DEFAULTS[field];
    return sameValue(value, FIELD_DEFAULTS[field]) ? undefined : sortKeys<Json>(value);
  };
  return byField(shown) as ShownValues;
}

/** Whether Puppet is told to use this environment. Otherwise the agent chooses. */
export function imposesEnvironment(
  { verbatim, no_environment }: Pick<GivenValues, 'verbatim' | 'no_environment'>,
  environment: string,
  isOverride = false,
): boolean {
  return environment !== TESTING || (verbatim === true && !no_environment && !isOverride);
}
