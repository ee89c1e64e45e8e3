import { readdirSync, statSync } from 'node:fs';
import { extname, join } from 'node:path';
import { readTextFile } from '../io/text-file.ts';
import { fromCsv } from './from-csv.ts';
import { fromYaml } from './from-yaml.ts';
import type { InventoryFile } from './inventory-file.ts';

const READERS = new Map([
  ['.yaml', fromYaml],
  ['.yml', fromYaml],
  ['.json', fromYaml],
  ['.csv', fromCsv],
  ['.tsv', fromCsv],
]);
const MAX_FOLDER_DEPTH = 8;

export const ENDINGS = [...READERS.keys()].join(', ');

export function isInventoryFile(file: string): boolean {
  return READERS.has(extname(file).toLowerCase());
}

/** The file itself, or every file in and below the folder but hidden ones and Markdown. */
export function filesAt(path: string, depth = 0): string[] {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
  if (depth > MAX_FOLDER_DEPTH) throw new Error(`${path}: folders are nested more than ${MAX_FOLDER_DEPTH} deep`);
  const names = readdirSync(path).filter((name) => !/^\.|\.md$/i.test(name));
  return names.sort().flatMap((name) => filesAt(join(path, name), depth + 1));
}

/** A file with any other ending, such as a pipe, is taken for YAML. */
export function readInventoryFile(file: string): InventoryFile {
  return (READERS.get(extname(file).toLowerCase()) ?? fromYaml)(file, readTextFile(file));
}
