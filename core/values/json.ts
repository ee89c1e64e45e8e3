export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isEmpty(object: object): boolean {
  return Object.keys(object).length === 0;
}

/** Reads a user's key. Plain indexing would find `constructor` on every object. */
export function own<Value>(object: Record<string, Value>, key: string): Value | undefined {
  return Object.hasOwn(object, key) ? object[key] : undefined;
}

/** Compares by code unit, so that no locale can change the order. */
export function compareText(a: string, b: string): number {
  if (a === b) return 0;
  return a < b ? -1 : 1;
}

export function sortedEntries<Value>(object: Record<string, Value>): [string, Value][] {
  // Without a comparator, text sorts by code unit too.
  return Object.keys(object)
    .sort()
    .map((key) => [key, object[key] as Value]);
}

export function sortKeys<Value extends Json>(value: Value): Value {
  if (Array.isArray(value)) return value.map(sortKeys) as Value;
  if (!isJsonObject(value)) return value;
  return Object.fromEntries(sortedEntries<Json>(value).map(([key, item]) => [key, sortKeys(item)])) as Value;
}

/** The entries of `object` that have one of `keys`. */
export function pick<Value>(object: Record<string, Value>, keys: string[]): Record<string, Value> {
  return Object.fromEntries(keys.flatMap((key) => (Object.hasOwn(object, key) ? [[key, object[key] as Value]] : [])));
}
