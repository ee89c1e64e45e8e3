import type { Path, Problem } from '../core/errors/problem.ts';
import { fromWritten } from '../core/model/written.ts';
import { keyIdentity } from '../core/values/compare.ts';
import { isJsonObject, type Json, type JsonObject } from '../core/values/json.ts';
import {
  type Entry,
  float,
  type Hash,
  hashOf,
  integer,
  RubySymbol,
  type Scalar,
  type Value,
} from '../core/values/value.ts';

// What constructs take beyond JSON, and how that travels through Terraform. As JSON, each such value is an object
// with one of the keys below. No key that can be stored has U+0000.

const [HASH, FLOAT, INTEGER, SYMBOL] = ['\0hash', '\0float', '\0integer', '\0symbol'];

/** A value of a type that JSON lacks. */
export type EncapiTypedValue = Readonly<Record<string, string>>;

/** A Float, also where the number is whole: `puppetFloat(2)` reaches Puppet as `2.0`. The number may be a token. */
export function puppetFloat(value: number): EncapiTypedValue {
  // As text where JSON has no such number.
  const travels = Number.isFinite(value) && !Object.is(value, -0);
  return { [FLOAT]: travels ? value : String(value).replace(/^0$/, '-0') } as EncapiTypedValue;
}

/** A Ruby Symbol, as `:web` is in an ENC document. */
export function rubySymbol(name: string): EncapiTypedValue {
  return { [SYMBOL]: name };
}

/** Replaces each Map and bigint. `isToken` names what has to stay as it is. */
export function tagged(value: unknown, isToken: (value: unknown) => boolean): unknown {
  const inner = (item: unknown): unknown => tagged(item, isToken);
  if (typeof value === 'bigint') return { [INTEGER]: String(value) };
  if (typeof value !== 'object' || value === null || isToken(value)) return value;
  if (value instanceof Map) return { [HASH]: [...value].filter(([, item]) => item !== undefined).map(inner) };
  if (Array.isArray(value)) return value.map(inner);
  const isLiteral = (Object.getPrototypeOf(value)?.constructor.name ?? 'Object') === 'Object';
  return isLiteral ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, inner(item)])) : value;
}

function isKey(key: Json | undefined): boolean {
  return !Array.isArray(key) && (!isJsonObject(key) || [FLOAT, INTEGER, SYMBOL].some((tag) => tag in key));
}

/** Keys of a Map that a hash cannot have. */
export function keyProblems(value: Json | undefined, path: Path): Problem[] {
  if (typeof value !== 'object' || value === null) return [];
  const entries = isJsonObject(value) && HASH in value ? (value[HASH] as [Json, Json][]) : Object.entries(value);
  return entries.flatMap(([key, item]) =>
    isKey(key)
      ? keyProblems(item, [...path, String(untagged(key))])
      : [{ path, message: 'a key cannot be a list or map' }],
  );
}

/** The value that tagged JSON stands for. */
export function untagged(json: Json | undefined): Value {
  if (Array.isArray(json)) return json.map(untagged);
  if (!isJsonObject(json)) return json ?? null;
  // Infinity stands for a number that would be rounded, which validation refuses.
  if (FLOAT in json) return json[FLOAT] === Number.POSITIVE_INFINITY ? json[FLOAT] : float(Number(json[FLOAT]));
  if (INTEGER in json) return integer(BigInt(String(json[INTEGER])));
  if (SYMBOL in json) return new RubySymbol(String(json[SYMBOL]));
  if (!(HASH in json)) return Object.fromEntries(Object.entries(json).map(([key, item]) => [key, untagged(item)]));
  const entries = (json[HASH] as [Json, Json][]).map(([key, item]): Entry => [untagged(key) as Scalar, untagged(item)]);
  return hashOf([...new Map(entries.map((entry) => [keyIdentity(entry[0]), entry])).values()]);
}

/** The API's form of a record that constructs or HCL declare. One that has that form already stays as it is. */
export function fromTagged(record: object): JsonObject {
  return fromWritten(untagged(record as JsonObject) as Hash);
}
