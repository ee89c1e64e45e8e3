import type { Path } from '../errors/problem.ts';
import { isScalar, namedEntries, OrderedHash, type Value } from './value.ts';

// A path into a value has a number for each place in a list, and the text of each key.

export function valueAt(root: Value | undefined, path: Path): Value | undefined {
  return path.reduce(
    (parent, step) =>
      Array.isArray(parent) ? parent[Number(step)] : namedEntries(parent).find(([key]) => key === String(step))?.[1],
    root,
  );
}

/** A copy in which `replace` has given the value at each of the paths. Every hash keeps its order. */
export function withValuesAt(value: Value, paths: Path[], replace: (value: Value) => Value): Value {
  const wanted = new Set(paths.map((path) => JSON.stringify(path)));
  const copy = (item: Value, path: Path): Value => {
    if (wanted.has(JSON.stringify(path))) return replace(item);
    if (isScalar(item)) return item;
    if (Array.isArray(item)) return item.map((its, index) => copy(its, [...path, index]));
    if (item instanceof OrderedHash)
      return new OrderedHash(item.entries.map(([key, its]) => [key, copy(its, [...path, String(key)])]));
    return Object.fromEntries(Object.entries(item).map(([key, its]) => [key, copy(its, [...path, key])]));
  };
  return paths.length === 0 ? value : copy(value, []);
}

/** Each scalar with its path. */
export function* scalarsIn(value: Value, path: Path): Generator<[Path, Value]> {
  if (isScalar(value)) yield [path, value];
  else
    for (const [step, item] of Array.isArray(value) ? value.entries() : namedEntries(value))
      yield* scalarsIn(item, [...path, step]);
}
