import { printable } from '../text/display.ts';
import { entriesOf, isScalar, namedEntries, plainOf, type Value } from './value.ts';

/** Indented JSON that keeps the order of hashes and the digits of large Integers, which `JSON.stringify` cannot. */
export function jsonText(value: Value, indent = ''): string {
  if (isScalar(value)) return typeof value === 'bigint' ? String(value) : printable(JSON.stringify(plainOf(value)));
  const inner = `${indent}  `;
  const [open, close] = Array.isArray(value) ? '[]' : '{}';
  const items = Array.isArray(value)
    ? value.map((item) => jsonText(item, inner))
    : [...new Map(namedEntries(value))].map(([key, item]) => `${jsonText(key)}: ${jsonText(item, inner)}`);
  return items.length === 0 ? `${open}${close}` : `${open}\n${inner}${items.join(`,\n${inner}`)}\n${indent}${close}`;
}

/** Whether an inventory reads `jsonText` back as the same value. */
export function survivesJson(value: Value): boolean {
  if (isScalar(value)) return typeof value !== 'object' || value === null;
  if (Array.isArray(value)) return value.every(survivesJson);
  return entriesOf(value).every(([key, item]) => typeof key === 'string' && survivesJson(item));
}
