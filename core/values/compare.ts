import type { Json, JsonObject } from './json.ts';
import { isJsonObject, own } from './json.ts';

// The one comparison of values. Plans, the history, imports, the check after a commit and the gate all use it.

/** Deep equality in which the order of keys does not count. */
export function sameValue(a: Json | undefined, b: Json | undefined): boolean {
  if (a === b) return true;
  if (Array.isArray(a)) {
    return Array.isArray(b) && a.length === b.length && a.every((item, index) => sameValue(item, b[index]));
  }
  if (!isJsonObject(a) || !isJsonObject(b)) return false;
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => sameValue(a[key], own(b, key)));
}

export interface ValueDifference {
  key: string;
  /** Undefined where the key is absent. */
  before: Json | undefined;
  after: Json | undefined;
}

/** The entries in which two maps differ: first in the order of `before`, then those that only `after` has. */
export function differingEntries(before: JsonObject, after: JsonObject): ValueDifference[] {
  const keys = [...Object.keys(before), ...Object.keys(after).filter((key) => !Object.hasOwn(before, key))];
  return keys
    .filter((key) => !sameValue(own(before, key), own(after, key)))
    .map((key) => ({ key, before: own(before, key), after: own(after, key) }));
}
