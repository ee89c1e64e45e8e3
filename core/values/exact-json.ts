import { Float, float, hashOf, integer, isScalar, namedEntries, type Value } from './value.ts';

// JSON as Ruby reads and writes it. `JSON.parse` would round large Integers, read `1.0` as `1`, and move the keys that
// look like numbers to the front.

const STRING_OR_NUMBER = /("[^"\\]*(?:\\.[^"\\]*)*")(\s*:)?|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/g;

/** Every key has a letter before it, and a number is an object with its text under the empty key. */
type Marked = null | boolean | string | Marked[] | { [key: string]: Marked };

function marked(token: string, string?: string, colon?: string): string {
  if (string === undefined) return `{"":"${token}"}`;
  return colon === undefined ? token : `"k${token.slice(1)}`;
}

function unmarked(item: Marked): Value {
  if (typeof item !== 'object' || item === null) return item;
  if (Array.isArray(item)) return item.map(unmarked);
  const digits = item[''];
  if (typeof digits === 'string') return /[.eE]/.test(digits) ? float(Number(digits)) : integer(BigInt(digits));
  return hashOf(Object.entries(item).map(([key, value]) => [key.slice(1), unmarked(value)]));
}

export function parseExactJson(text: string): Value {
  return unmarked(JSON.parse(text.replace(STRING_OR_NUMBER, marked)));
}

/** A scalar that JSON lacks, such as a Symbol, becomes text. */
export function exactJson(value: Value): string {
  if (typeof value === 'bigint' || (value instanceof Float && Number.isFinite(value.value))) return String(value);
  if (isScalar(value)) return JSON.stringify(typeof value === 'object' && value !== null ? String(value) : value);
  if (Array.isArray(value)) return `[${value.map(exactJson).join(',')}]`;
  const entries = namedEntries(value).map(([key, item]) => `${JSON.stringify(key)}:${exactJson(item)}`);
  return `{${entries.join(',')}}`;
}
