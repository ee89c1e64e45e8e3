import { own } from './json.ts';
import type { Params, Scalar, Value } from './value.ts';
import { entriesOf, Float, isHash, isScalar, namedEntries, OrderedHash, plainOf } from './value.ts';

// The one comparison of values. Plans, the history, imports, the check after a commit and the gate all use it.

/** Whether both are lists, whose items are pairwise the same by `same`. */
function sameItems(a: Value, b: Value | undefined, same: (a: Value, b: Value | undefined) => boolean): boolean {
  return (
    Array.isArray(a) && Array.isArray(b) && a.length === b.length && a.every((item, index) => same(item, b[index]))
  );
}

/** Whether Puppet would hold the same, in order and in types. Plain objects count as sorted. */
export function sameValue(a: Value | undefined, b: Value | undefined): boolean {
  if (a === b) return true;
  if (typeof a !== 'object' || typeof b !== 'object' || a === null || b === null) return false;
  if (Array.isArray(a) || Array.isArray(b)) return sameItems(a, b, sameValue);
  if (a instanceof Float) return b instanceof Float && Object.is(a.value, b.value);
  if (isScalar(a) || isScalar(b)) {
    return Object.getPrototypeOf(a) === Object.getPrototypeOf(b) && String(a) === String(b);
  }
  if (a instanceof OrderedHash || b instanceof OrderedHash) return sameValue(entriesOf(a), entriesOf(b));
  const keys = Object.keys(a);
  return keys.length === Object.keys(b).length && keys.every((key) => sameValue(a[key], own(b, key)));
}

/** Whether two values have the same plain form. It goes no deeper than `a` does. */
export function samePlainForm(a: Value, b: Value | undefined): boolean {
  if (b === undefined) return false;
  if (isScalar(a) || isScalar(b)) return isScalar(a) && isScalar(b) && plainOf(a) === plainOf(b);
  if (Array.isArray(a) || Array.isArray(b)) return sameItems(a, b, samePlainForm);
  const mine = new Map(namedEntries(a));
  const theirs = new Map(namedEntries(b));
  return mine.size === theirs.size && [...mine].every(([key, item]) => samePlainForm(item, theirs.get(key)));
}

function sameButForOrder(a: Value, b: Value | undefined): boolean {
  if (Array.isArray(a)) return sameItems(a, b, sameButForOrder);
  if (!isHash(a) || !isHash(b)) return sameValue(a, b);
  const others = new Map(entriesOf(b).map(([key, item]) => [keyIdentity(key), item]));
  const entries = entriesOf(a);
  return (
    entries.length === others.size &&
    entries.every(([key, item]) => sameButForOrder(item, others.get(keyIdentity(key))))
  );
}

/** Whether two values differ in nothing but the order of some hash. */
export function differsOnlyInOrder(a: Value | undefined, b: Value | undefined): boolean {
  return a !== undefined && !sameValue(a, b) && sameButForOrder(a, b);
}

/** Makes a key usable in a `Map`. It cannot clash with a text key, because no stored text starts with U+0000. */
export function keyIdentity(key: Scalar): unknown {
  return typeof key === 'object' && key !== null ? `\0${key.constructor.name} ${key}` : key;
}

export interface ValueDifference {
  key: string;
  /** `before` or `after` is undefined if that map lacks the key. */
  before: Value | undefined;
  after: Value | undefined;
}

/** The entries in which two maps differ: first in the order of `before`, then those that only `after` has. */
export function differingEntries(before: Params, after: Params): ValueDifference[] {
  const keys = [...Object.keys(before), ...Object.keys(after).filter((key) => !Object.hasOwn(before, key))];
  return keys
    .filter((key) => !sameValue(own(before, key), own(after, key)))
    .map((key) => ({ key, before: own(before, key), after: own(after, key) }));
}
