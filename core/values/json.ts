export type Json = null | boolean | number | string | Json[] | JsonObject;
export type JsonObject = { [key: string]: Json };

export function isJsonObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

export function isEmpty(object: object): boolean {
  for (const _ in object) return false;
  return true;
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
  const keys = Object.keys(object);
  // Without a comparator, text sorts by code unit too.
  if (keys.some((key, index) => index > 0 && key < (keys[index - 1] as string))) keys.sort();
  return keys.map((key) => [key, object[key] as Value]);
}

/** An object that has had an index this high keeps its indexes in a table. */
const SPARSE_INDEX = 2 ** 30;

/**
 * `Object.fromEntries` for what is done once for each node. It takes a third of the time, and V8 would give an object
 * with the key 443 an array of several kilobytes.
 */
export function objectOf<Value>(entries: Iterable<readonly [string, Value]>): Record<string, Value> {
  const object: Record<string, Value> = {};
  let isSparse = false;
  for (const entry of entries) {
    const key = entry[0];
    if (!isSparse && key.charCodeAt(0) <= 0x39) {
      object[SPARSE_INDEX] = entry[1];
      isSparse = delete object[SPARSE_INDEX];
    }
    if (key !== '__proto__') object[key] = entry[1];
    else Object.defineProperty(object, key, { value: entry[1], enumerable: true, writable: true, configurable: true });
  }
  return object;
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
