import { readFileSync, statSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { LIMITS } from '../core/errors/limits.ts';

function decode(name: string, bytes: Uint8Array, ignoreBOM = false): string {
  try {
    return new TextDecoder(getBOMEncoding(bytes) ?? 'utf-8', { fatal: true, ignoreBOM }).decode(bytes);
  } catch {
    throw new Error(`${name}: this is not UTF-8 text; save it as UTF-8`);
  }
}

export function readTextFile(path: string, { keepsByteOrderMark = false } = {}): string {
  const size = statSync(path, { throwIfNoEntry: false })?.size;
  if (size === undefined) throw new Error(`${path}: no such file`);
  if (size > LIMITS.inventoryBytes)
    throw new Error(`${path}: it has ${size} bytes; the limit is ${LIMITS.inventoryBytes}`);
  return decode(path, readFileSync(path), keepsByteOrderMark);
}

/** Reads a file, or stdin if the path is undefined or `-`. */
export async function readInput(path: string | undefined): Promise<{ name: string; text: string }> {
  if (path !== undefined && path !== '-') return { name: path, text: readTextFile(path) };
  if (process.stdin.isTTY) throw new Error('name a file, or pipe one in');
  return { name: 'stdin', text: decode('stdin', await buffer(process.stdin)) };
}
