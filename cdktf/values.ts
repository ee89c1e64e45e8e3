import type { Path, Problem } from '../core/errors/problem.ts';
import { FLOAT, HASH, INTEGER, SYMBOL, untagged } from '../core/model/tagged.ts';
import { isJsonObject, type Json } from '../core/values/json.ts';

// What constructs take beyond JSON. core/model/tagged.ts says how it travels through Terraform.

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
