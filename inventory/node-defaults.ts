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

/** If either is a list, the node's classes keep their order, and the others follow. */
function classesOver(lower: Value | undefined, higher: Value | undefined): Value | undefined {
  if (!lower || !higher || ![lower, higher].some(Array.isArray)) return over(lower, higher, 2);
  if (!Array.isArray(higher) && !isHash(higher)) return higher;
  const defaults = new Map(asList(lower).map((item) => [entryOf(item)[0], item]));
  const own = asList(higher).map((item): Value => {
    const [name, params] = entryOf(item);
    const given = defaults.get(name);
    defaults.delete(name);
    return given === undefined ? item : { [name]: over(entryOf(given)[1], params, 1) ?? null };
  });
  return [...own, ...defaults.values()];
}

/** Parameters replace key by key, and classes add up. Any other field of the node replaces the default, also with null. */
export function withDefaults(defaults: Value | undefined, node: Value): Value {
  if (!isHash(defaults) || !(node === null || isHash(node))) return node;
  const lower = new Map(namedEntries(defaults));
  const higher = new Map(namedEntries(node));
  const merged = {
    params: over(lower.get('params'), higher.get('params'), 1),
    classes: classesOver(lower.get('classes'), higher.get('classes')),
  };
  const given = Object.entries(merged).filter((entry): entry is [string, Value] => entry[1] !== undefined);
  return Object.fromEntries([...lower, ...higher, ...given]);
}
