import type { Path } from '../errors/problem.ts';
import { entriesOf, hashOf, isScalar, OrderedHash, type Value } from './value.ts';

/** What Cobbler holds for a field that takes its parent's value. It is no value, wherever Cobbler fails to resolve it. */
export const INHERIT = '<<inherit>>';

export function holdsInherit(value: Value): boolean {
  if (isScalar(value)) return value === INHERIT;
  return (value instanceof OrderedHash ? value.entries.map(([, item]) => item) : Object.values(value)).some(
    holdsInherit,
  );
}

/** The value without the entries and items that are `INHERIT`. `onRemoved` gets the path of each. */
export function withoutInherit(value: Value, onRemoved: (path: Path) => void, path: Path = []): Value {
  if (isScalar(value)) return value;
  const isKept = (item: Value, step: string | number): boolean => {
    if (item === INHERIT) onRemoved([...path, step]);
    return item !== INHERIT;
  };
  if (Array.isArray(value))
    return value.flatMap((item, index) =>
      isKept(item, index) ? [withoutInherit(item, onRemoved, [...path, index])] : [],
    );
  const kept = entriesOf(value).filter(([key, item]) => isKept(item, String(key)));
  return hashOf(kept.map(([key, item]) => [key, withoutInherit(item, onRemoved, [...path, String(key)])]));
}
