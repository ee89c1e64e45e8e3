import { readFileSync, statSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { LIMITS } from '../core/errors/limits.ts';

const utf8 = new TextDecoder('utf-8', { fatal: true });

function decode(name: string, bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new Error(`${name}: this is not UTF-8 text; save it as UTF-8`);
  }
}

export function readTextFile(path: string): string {
  const size = statSync(path, { throwIfNoEntry: false })?.size;
  if (size === undefined) throw new Error(`${path}: no such file`);
  if (size > LIMITS.inventoryBytes)
    throw new Error(`${path}: it has ${size} bytes; the limit is ${LIMITS.inventoryBytes}`);
  return decode(path, readFileSync(path));
}

/** A file, or stdin when there is none or it is `-`. */
export async function readInput(path: string | undefined): Promise<{ name: string; text: string }> {
  if (path !== undefined && path !== '-') return { name: path, text: readTextFile(path) };
  if (process.stdin.isTTY) throw new Error('name a file, or pipe one in');
  return { name: 'stdin', text: decode('stdin', await buffer(process.stdin)) };
}
