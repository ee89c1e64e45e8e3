import { sameValue } from '../values/compare.ts';
import type { Json, JsonObject } from '../values/json.ts';
import { sortKeys } from '../values/json.ts';

// The fields that a node declares besides its certname, role and environment. Storage, views and writes follow
// from this table. Where a field needs code of its own, a `Record<NodeField, ...>` makes the compiler ask for it.

/** Class name to class parameters. */
export type Classes = Record<string, JsonObject>;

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
} satisfies Record<string, { toStored: (given?: never) => Json; keptWhenOmitted: boolean }>;

export type NodeField = keyof typeof NODE_FIELDS;
export const NODE_FIELD_NAMES = Object.keys(NODE_FIELDS) as NodeField[];

/** The fields as they are stored. */
export type NodeValues = { [Field in NodeField]: ReturnType<(typeof NODE_FIELDS)[Field]['toStored']> };
/** The fields as a request or an inventory gives them. */
export type GivenValues = { [Field in NodeField]?: Parameters<(typeof NODE_FIELDS)[Field]['toStored']>[0] };

export function byField<Value>(make: (field: NodeField, index: number) => Value): Record<NodeField, Value> {
  const values = {} as Record<NodeField, Value>;
  for (const [index, field] of NODE_FIELD_NAMES.entries()) values[field] = make(field, index);
  return values;
}

export function storedValues(given: GivenValues): NodeValues {
  return byField((field) => NODE_FIELDS[field].toStored(given[field] as never)) as NodeValues;
}

export function valuesAfterPut(given: GivenValues, stored: NodeValues | undefined): NodeValues {
  const source = (field: NodeField): unknown =>
    given[field] ?? (NODE_FIELDS[field].keptWhenOmitted ? stored?.[field] : undefined);
  return storedValues(byField(source) as GivenValues);
}

/** Just the fields, of anything that has them. */
export function fieldsOf(values: NodeValues): NodeValues {
  return byField((field) => values[field]) as NodeValues;
}

/** The fields of a node that sets none. */
export const FIELD_DEFAULTS = storedValues({});

/** The fields as replies and inventories show them: with sorted keys, and undefined where they have their default. */
export function shownValues(given: GivenValues): Partial<NodeValues> {
  const shown = (field: NodeField): unknown => {
    const value = given[field] ?? FIELD_DEFAULTS[field];
    return sameValue(value, FIELD_DEFAULTS[field]) ? undefined : sortKeys<Json>(value);
  };
  return byField(shown) as Partial<NodeValues>;
}
