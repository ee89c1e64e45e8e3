import { keyIdentity } from '../values/compare.ts';
import { isJsonObject, type Json } from '../values/json.ts';
import type { Entry, Params, Scalar, Value } from '../values/value.ts';
import { entriesOf, float, hashOf, integer, isHash, RubySymbol } from '../values/value.ts';
import type { Section } from './records.ts';

// How values that are more than JSON travel through Terraform: each is an object with one of the keys below.
// No key or text that can be stored has U+0000.

export const HASH = '\0hash';
export const FLOAT = '\0float';
export const INTEGER = '\0integer';
export const SYMBOL = '\0symbol';

/** In an outline, this text stands for a value that tofu may know only at apply time. */
export const LATE = '\0late';

export function holdsLate(value: Value): boolean {
  if (Array.isArray(value)) return value.some(holdsLate);
  return value === LATE || (isHash(value) && entriesOf(value).some((entry) => entry.some(holdsLate)));
}

/** The records of a desired set, before their shape has been checked. */
export type Sections = { [Name in Section]?: Params[] };

/** The value that tagged JSON stands for. */
export function untagged(json: Json | undefined): Value {
  if (Array.isArray(json)) return json.map(untagged);
  if (!isJsonObject(json)) return json ?? null;
  // Infinity stands for a number that would be rounded, which validation refuses.
  if (FLOAT in json)
    return json[FLOAT] === Number.POSITIVE_INFINITY ? Number.POSITIVE_INFINITY : float(Number(json[FLOAT]));
  if (INTEGER in json) return integer(BigInt(String(json[INTEGER])));
  if (SYMBOL in json) return new RubySymbol(String(json[SYMBOL]));
  if (!(HASH in json)) return Object.fromEntries(Object.entries(json).map(([key, item]) => [key, untagged(item)]));
  const entries = (json[HASH] as [Json, Json][]).map(([key, item]): Entry => [untagged(key) as Scalar, untagged(item)]);
  return hashOf([...new Map(entries.map((entry) => [keyIdentity(entry[0]), entry])).values()]);
}
