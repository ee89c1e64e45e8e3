import { type Json, objectOf, sortedEntries } from './json.ts';

// Puppet's data. A value that JSON can hold is held as JSON, and a plain object stands for a hash with its keys sorted.
// The classes hold the rest. Values are made with `integer`, `float` and `hashOf`, so each has exactly one form.

/** A Float that a JSON number cannot stand for: a whole one, an infinity or NaN. */
export class Float {
  constructor(readonly value: number) {}

  /** The number is spelled as in YAML. */
  toString(): string {
    if (Number.isNaN(this.value)) return '.nan';
    if (!Number.isFinite(this.value)) return this.value > 0 ? '.inf' : '-.inf';
    return Object.is(this.value, -0) ? '-0.0' : this.value.toFixed(1);
  }
}

export class RubySymbol {
  constructor(readonly name: string) {}

  toString(): string {
    return this.name;
  }
}

/** A bare scalar that is no value to Puppet, such as a date. It can be compared and passed on, but is never stored. */
export class Foreign {
  constructor(
    readonly text: string,

    /** Messages use this, which reads like "the date 2031-04-01". */
    readonly description: string,
  ) {}

  toString(): string {
    return this.text;
  }
}

export type Scalar = null | boolean | number | string | bigint | Float | RubySymbol | Foreign;
export type Entry = [key: Scalar, value: Value];

/** A hash whose keys are not all strings, or not in sorted order. */
export class OrderedHash {
  constructor(readonly entries: Entry[]) {}
}

/** Values by name, such as the parameters of a node. */
export type Params = { [name: string]: Value };
export type Hash = Params | OrderedHash;
export type Value = Scalar | Value[] | Hash;

/** From here on, JavaScript writes a number with an exponent, which Ruby reads as a Float. */
const FIRST_EXPONENT = 1e21;

export function integer(value: bigint): number | bigint {
  return String(Number(value)) === String(value) ? Number(value) : value;
}

export function float(value: number): number | Float {
  const looksLikeInteger = Number.isInteger(value) && Math.abs(value) < FIRST_EXPONENT;
  return looksLikeInteger || !Number.isFinite(value) ? new Float(value) : value;
}

export function isInteger(value: Value): value is number | bigint {
  return typeof value === 'bigint' || (typeof value === 'number' && float(value) !== value && Number.isFinite(value));
}

/** The keys must differ from each other. */
export function hashOf(entries: Entry[]): Hash {
  let previous: string | undefined;
  for (const [key] of entries) {
    if (typeof key !== 'string' || (previous !== undefined && key < previous)) return new OrderedHash(entries);
    previous = key;
  }
  return objectOf(entries as [string, Value][]);
}

/** Parameters as one value: in their order if that counts, else sorted. */
export function asHash(params: Params, ordered: boolean): Hash {
  return ordered ? hashOf(Object.entries(params)) : params;
}

/** Makes a hash that keeps the order of the object's keys. Undefined values are left out. */
export function inOwnOrder(object: object): Hash {
  return hashOf(Object.entries(object).filter(([, value]) => value !== undefined));
}

export function isScalar(value: Value): value is Scalar {
  if (typeof value !== 'object' || value === null) return true;
  return value instanceof Float || value instanceof RubySymbol || value instanceof Foreign;
}

export function isHash(value: Value | undefined): value is Hash {
  return value !== undefined && !isScalar(value) && !Array.isArray(value);
}

/** The entries come in the order in which Puppet gets them. */
export function entriesOf(hash: Hash): Entry[] {
  return hash instanceof OrderedHash ? hash.entries : sortedEntries(hash);
}

/** Returns the entries with their keys as text, so `443` and `"443"` are alike. Anything but a hash has no entries. */
export function namedEntries(hash: Value | undefined): [name: string, value: Value][] {
  if (hash instanceof OrderedHash) return hash.entries.map(([key, value]) => [String(key), value]);
  return isHash(hash) ? sortedEntries(hash) : [];
}

/** The value that a hash has under a name. Anything but a hash has none. */
export function valueAt(hash: Value | undefined, name: string): Value | undefined {
  return namedEntries(hash).findLast(([key]) => key === name)?.[1];
}

/** Whether JSON can hold the value without losing an order or a type. */
export function isPlain(value: Value): value is Json {
  if (typeof value !== 'object' || value === null) return typeof value !== 'bigint';
  if (Array.isArray(value)) return value.every(isPlain);
  if (isScalar(value) || value instanceof OrderedHash) return false;
  for (const key in value) if (!isPlain(value[key] as Value)) return false;
  return true;
}

/** The nearest JSON: keys become strings and lose their order, `2.0` becomes `2`, and other scalars become text. */
export function plainOf(value: Value): Json {
  if (isPlain(value)) return value;
  if (value instanceof Float && Number.isFinite(value.value)) return value.value + 0;
  if (isScalar(value)) return String(value);
  if (Array.isArray(value)) return value.map(plainOf);
  return objectOf(namedEntries(value).map(([key, item]) => [key, plainOf(item)]));
}
