import { sameValue } from '../values/compare.ts';
import { type Entry, entriesOf, hashOf, isHash, type Value } from '../values/value.ts';
import type { HostFacts } from './facts.ts';

// A manifest may take the first of a host's disks or interfaces. Where the gate cannot compile with the agent's own order
// of them, two equal catalogs may be luck, so it tries another order too.

/** On the gate's route, a Puppet Server puts a hash with more keys than this in the order of Clojure's hash codes. */
const MOST_KEYS_KEPT_IN_ORDER = 8;
/** These names come first and last in that order, since the low 25 bits of their hash codes are all 0 and all 1. */
const OUTERMOST_KEYS = ['encapi3gpksi', 'encapioalwm'];

/** Reverses the entries, and then also moves the one in the middle, which a reversal leaves in its place. */
function reversed(given: Entry[]): Entry[] {
  const entries = given.toReversed();
  const middle = entries.length >> 1;
  if (entries.length % 2 === 1) entries.splice(middle + 1, 0, ...entries.splice(middle, 1));
  return entries;
}

/** No request can reorder a long list of like things, such as disks, so it gets another first and last one. */
function withOtherEnds(entries: Entry[]): Entry[] {
  const items = entries.map(([, item]) => item);
  const areAlike = items.every(isHash) || items.every((item) => typeof item === 'string');
  if (entries.length <= MOST_KEYS_KEPT_IN_ORDER || !areAlike) return entries;
  return [...entries, ...OUTERMOST_KEYS.map((key, index): Entry => [key, items.at(-index) ?? null])];
}

function withEachHash(facts: HostFacts, change: (entries: Entry[]) => Entry[]): HostFacts {
  const changed = (value: Value): Value => {
    if (!isHash(value)) return Array.isArray(value) ? value.map(changed) : value;
    return hashOf(change(entriesOf(value).map(([key, item]) => [key, changed(item)])));
  };
  return { ...facts, values: hashOf(entriesOf(facts.values).map(([name, value]) => [name, changed(value)])) };
}

/** The facts in the other orders that are worth a compile, best first. There are none if the agent's order is kept. */
export function inOtherOrders(facts: HostFacts, isForServers: boolean): HostFacts[] {
  const reordered = facts.hasLostOrder ? withEachHash(facts, reversed) : facts;
  const extended = isForServers ? withEachHash(reordered, withOtherEnds) : reordered;
  return [
    ...(sameValue(extended.values, reordered.values) ? [] : [extended]),
    ...(sameValue(reordered.values, facts.values) ? [] : [reordered]),
  ];
}
