import { sameValue } from '../values/compare.ts';
import { type Entry, entriesOf, hashOf, isHash, type Value } from '../values/value.ts';
import type { HostFacts } from './facts.ts';

// A manifest may take the first of a host's disks or interfaces. Where the gate cannot compile with the agent's own order
// of them, two equal catalogs may be luck, so it tries other orders too.

/** The keys and indexes that lead to a hash in a host's facts, as a JSON list. */
export type FactPath = string;

/** Enough for a hash of four keys. */
const MOST_ORDERS = 24;
/** On the gate's route, a Puppet Server puts a hash with more keys than this in the order of Clojure's hash codes. */
const MOST_KEYS_KEPT_IN_ORDER = 8;
/** That order goes by the low bits of a code, five at a time. A key with these all 0 comes first, and with all 1 last. */
const LEADING_BITS = 0x3ff;

function withEachHash(facts: HostFacts, change: (entries: Entry[], path: FactPath) => Entry[]): HostFacts {
  const changed = (value: Value, path: unknown[]): Value => {
    if (Array.isArray(value)) return value.map((item, index) => changed(item, [...path, index]));
    if (!isHash(value)) return value;
    const entries = entriesOf(value).map(([key, item]): Entry => [key, changed(item, [...path, String(key)])]);
    return hashOf(change(entries, JSON.stringify(path)));
  };
  return { ...facts, values: changed(facts.values, []) as HostFacts['values'] };
}

/** Order 0 is the given one, and each number below the factorial of the length stands for another. */
function inOrder(entries: Entry[], order: number): Entry[] {
  if (entries.length === 0) return [];
  const first = order % entries.length;
  const rest = inOrder(entries.toSpliced(first, 1), Math.floor(order / entries.length));
  return [...entries.slice(first, first + 1), ...rest];
}

function factorial(number: number): number {
  return number > 1 ? number * factorial(number - 1) : 1;
}

/** The facts with the hashes at `paths` in every other order, or nothing if there are too many orders to compile. */
export function inEveryOtherOrder(facts: HostFacts, paths: Set<FactPath>): HostFacts[] | undefined {
  const numbered = (order: number): { reordered: HostFacts; orders: number } => {
    let orders = 1;
    const reordered = withEachHash(facts, (entries, path) => {
      if (!paths.has(path)) return entries;
      const its = Math.floor(order / orders);
      orders *= factorial(Math.min(entries.length, MOST_ORDERS));
      return orders > MOST_ORDERS ? entries : inOrder(entries, its);
    });
    return { reordered, orders };
  };
  const { orders } = numbered(0);
  if (orders > MOST_ORDERS) return undefined;
  return Array.from({ length: orders - 1 }, (_, index) => numbered(index + 1).reordered);
}

/** Reverses the entries, and then also moves the one in the middle, which a reversal leaves in its place. */
function reversed(given: Entry[]): Entry[] {
  const entries = given.toReversed();
  const middle = entries.length >> 1;
  if (entries.length % 2 === 1) entries.splice(middle + 1, 0, ...entries.splice(middle, 1));
  return entries;
}

/** Clojure's hash code of a string is the 32-bit MurmurHash3 of Java's. */
function clojureHashCode(text: string): number {
  const rotated = (bits: number, by: number): number => (bits << by) | (bits >>> (32 - by));
  const mixed = (bits: number, by: number): number => bits ^ (bits >>> by);
  let java = 0;
  for (let index = 0; index < text.length; index++) java = (Math.imul(java, 31) + text.charCodeAt(index)) | 0;
  const block = Math.imul(rotated(Math.imul(java, 0xcc9e2d51), 15), 0x1b873593);
  const sum = (Math.imul(rotated(block, 13), 5) + 0xe6546b64) ^ 4;
  return mixed(Math.imul(mixed(Math.imul(mixed(sum, 16), 0x85ebca6b), 13), 0xc2b2ae35), 16);
}

/**
 * No request can reorder a long list of like things, such as disks. So each gets a twin at either end of the list, whose
 * name has a number added. Code that picks a key by its place, or by how it starts, then picks a twin.
 */
function withTwins(entries: Entry[]): Entry[] {
  const items = entries.map(([, item]) => item);
  if (!items.every((item) => typeof item === typeof items[0])) return entries;
  const twins = entries.flatMap(([key, item]) =>
    [0, LEADING_BITS].map((bits): Entry => {
      let number = 1000;
      while ((clojureHashCode(`${key}${number}`) & LEADING_BITS) !== bits) number++;
      return [`${key}${number}`, item];
    }),
  );
  return [...new Map([...twins, ...entries])];
}

/** The facts with each hash changed whose order on a Puppet Server may not be the agent's, or nothing if there is none. */
export function disturbedForServers(facts: HostFacts): HostFacts | undefined {
  const disturbed = withEachHash(facts, (entries, path) => {
    if (path === '[]' || entries.length < 2) return entries;
    if (entries.length > MOST_KEYS_KEPT_IN_ORDER) return withTwins(entries);
    return facts.hasLostOrder ? reversed(entries) : entries;
  });
  return sameValue(disturbed.values, facts.values) ? undefined : disturbed;
}
