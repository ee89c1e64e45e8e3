import { keyIdentity, sameValue } from '../../core/values/compare.ts';
import { groupBy } from '../../core/values/group-by.ts';
import { entriesOf, type Hash, isHash, type Scalar, type Value } from '../../core/values/value.ts';
import { yamlValue } from '../../core/values/yaml-writer.ts';
import type { EntryRange } from './yaml-ranges.ts';

// Finds which entries of a map or list in the text can stay in their place when its value changes.

/** An entry of a map, or an item of a list, which has no key. */
export interface Item {
  key?: Scalar;
  value: Value;
}

/** An item of the new value. Without a `range`, it has to be inserted. */
export interface Pairing extends Item {
  range?: EntryRange;
  /** What `range` holds now. */
  before?: Value;
  /** An entry elsewhere in the text that already has exactly this item. */
  movedFrom?: EntryRange;
}

export function itemsOf(collection: Hash | Value[]): Item[] {
  if (Array.isArray(collection)) return collection.map((value) => ({ value }));
  return entriesOf(collection).map(([key, value]) => ({ key, value }));
}

/** In a list, a map is known by its first key if it has only one, as a class with parameters is. */
function identityOf({ key, value }: Item): unknown {
  if (key !== undefined) return keyIdentity(key);
  const entries = isHash(value) ? entriesOf(value) : [];
  return yamlValue(entries.length === 1 ? (entries[0]?.[0] ?? null) : value);
}

/** Pairs each new item with the entry that it can reuse, in the order of the text. `ranges` are those of `before`. */
export function pairUp(ranges: EntryRange[], before: Item[], after: Item[]): Pairing[] {
  const identities = before.map(identityOf);
  const places = groupBy(identities.keys(), (index) => identities[index]);
  const wanted = new Set(after.map(identityOf));
  let next = 0;
  return after.map((item) => {
    const candidates = places.get(identityOf(item)) ?? [];
    const takesOver =
      item.key === undefined && candidates.length === 0 && next < before.length && !wanted.has(identities[next]);
    const index = takesOver ? next : candidates.find((candidate) => candidate >= next);
    if (index === undefined) {
      const same = candidates.find((candidate) => sameValue(before[candidate]?.value, item.value));
      return { ...item, movedFrom: same === undefined ? undefined : ranges[same] };
    }
    next = index + 1;
    return { ...item, range: ranges[index], before: before[index]?.value };
  });
}

/**
 * Pairs the items of a map that has a `<<`, and puts new entries last. `merged` are the keys that the `<<` brings in.
 * The `<<` stays unless one of those has to go, since no entry can take a merged key away.
 */
export function pairUpWithMerge(ranges: EntryRange[], merged: Set<string>, before: Item[], after: Item[]): Pairing[] {
  const [old, now] = [before, after].map((items) => new Map(items.map((item) => [String(item.key), item])));
  const keepsMerge = [...merged].every((key) => now?.has(key));
  const stated = new Set(ranges.filter(({ merges }) => !merges).map(({ key }) => key));
  const staying = ranges.flatMap((range): Pairing[] => {
    if (range.merges) return keepsMerge ? [{ key: '<<', value: null, before: null, range }] : [];
    const item = now?.get(String(range.key));
    return item ? [{ ...item, range, before: old?.get(String(range.key))?.value }] : [];
  });
  const isBrought = ({ key, value }: Item): boolean => keepsMerge && sameValue(old?.get(String(key))?.value, value);
  return [...staying, ...after.filter((item) => !stated.has(String(item.key)) && !isBrought(item))];
}
