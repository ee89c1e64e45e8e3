import { orderOfClassMap } from '../core/codec/written.ts';
import { hashOf, isHash, namedEntries, type Value } from '../core/values/value.ts';

// The `defaults` of a file are what each of its nodes would otherwise repeat. They become part of each node as it is written.

function over(lower: Value | undefined, higher: Value | undefined, depth: number): Value | undefined {
  if (higher === undefined || (higher === null && depth > 0)) return lower ?? higher;
  if (depth === 0 || !isHash(lower) || !isHash(higher)) return higher;
  const entries = new Map(namedEntries(lower));
  for (const [name, value] of namedEntries(higher))
    entries.set(name, over(entries.get(name), value, depth - 1) ?? null);
  return hashOf([...entries]);
}

function asList(classes: Value): Value[] {
  return Array.isArray(classes) ? classes : namedEntries(classes).map(([name, params]) => ({ [name]: params }));
}

function entryOf(item: Value): [name: string, params: Value] {
  return namedEntries(item)[0] ?? [typeof item === 'string' ? item : '', null];
}

/** Whether classes are a list, or a map that does not go by name apart from the role. */
function statesOrder(classes: Value, role: Value | undefined): boolean {
  return Array.isArray(classes) || orderOfClassMap(classes, role) !== null;
}

/**
 * If either states an order, the node's classes keep theirs. The other classes follow, but for those that the defaults put
 * before one of the node's. If neither states an order, all go by name.
 */
function classesOver(lower: Value | undefined, higher: Value | undefined, role: Value | undefined): Value | undefined {
  if (!lower || !higher || !(Array.isArray(higher) || isHash(higher))) return over(lower, higher, 2);
  if (![lower, higher].some((classes) => statesOrder(classes, role))) {
    return Object.fromEntries(namedEntries(over(lower, higher, 2)));
  }
  const defaults = new Map(asList(lower).map((item) => [entryOf(item)[0], item]));
  const items = asList(higher);
  const listed = new Set(items.map((item) => entryOf(item)[0]));
  const names = [...defaults.keys()];
  const take = (name: string): Value[] => {
    const item = defaults.get(name);
    defaults.delete(name);
    return item === undefined ? [] : [item];
  };
  const own = items.flatMap((item): Value[] => {
    const [name, params] = entryOf(item);
    const [given] = take(name);
    if (given === undefined) return [item];
    const earlier = names.slice(0, names.indexOf(name)).filter((other) => !listed.has(other));
    return [...earlier.flatMap(take), { [name]: over(entryOf(given)[1], params, 1) ?? null }];
  });
  const all = [...own, ...defaults.values()];
  return [lower, higher].some(Array.isArray) ? all : hashOf(all.map(entryOf));
}

/** Parameters replace key by key, and classes add up. Any other field of the node replaces the default, also with null. */
export function withDefaults(defaults: Value | undefined, node: Value): Value {
  if (!isHash(defaults) || !(node === null || isHash(node))) return node;
  const lower = new Map(namedEntries(defaults));
  const higher = new Map(namedEntries(node));
  const merged = {
    params: over(lower.get('params'), higher.get('params'), 1),
    classes: classesOver(lower.get('classes'), higher.get('classes'), higher.get('role') ?? lower.get('role')),
  };
  const given = Object.entries(merged).filter((entry): entry is [string, Value] => entry[1] !== undefined);
  return Object.fromEntries([...lower, ...higher, ...given]);
}
