import { readdirSync, statSync } from 'node:fs';
import { extname, join } from 'node:path';
import { readTextFile } from '../io/text-file.ts';
import { isTable } from './csv-header.ts';
import { fromCsv } from './from-csv.ts';
import { fromYaml } from './from-yaml.ts';
import type { InventoryFile } from './inventory-file.ts';
import type { Unfolding } from './unfolding.ts';

const READERS = new Map<string, typeof fromYaml>([
  ['.yaml', fromYaml],
  ['.yml', fromYaml],
  ['.json', fromYaml],
  ['.csv', fromCsv],
  ['.tsv', fromCsv],
]);
const WORKBOOK = /^\.(?:xls[xmb]?|ods|numbers)$/;
const WORKBOOK_ADVICE = 'encapi does not read workbooks; save the sheet as CSV UTF-8';
const MAX_FOLDER_DEPTH = 8;

function endingOf(file: string): string {
  return extname(file).toLowerCase();
}

/** Excel saves tab-delimited text as .txt, but so are notes saved. */
function isTableAsText(file: string): boolean {
  try {
    return endingOf(file) === '.txt' && isTable(readTextFile(file));
  } catch {
    return false;
  }
}

/** Why a file in a folder is passed over, if it is. */
export function whyNotRead(file: string): string | undefined {
  if (READERS.has(endingOf(file)) || isTableAsText(file)) return undefined;
  if (WORKBOOK.test(endingOf(file))) return WORKBOOK_ADVICE;
  return `inventory files end in ${[...READERS.keys()].join(', ')}, or are tables in UTF-8 or UTF-16 that end in .txt`;
}

/** The file itself, or every file in and below the folder but hidden ones and Markdown. */
export function filesAt(path: string, depth = 0): string[] {
  if (!statSync(path, { throwIfNoEntry: false })?.isDirectory()) return [path];
  if (depth > MAX_FOLDER_DEPTH) throw new Error(`${path}: folders are nested more than ${MAX_FOLDER_DEPTH} deep`);
  const names = readdirSync(path).filter((name) => !/^\.|\.md$/i.test(name));
  return names.sort().flatMap((name) => filesAt(join(path, name), depth + 1));
}

/** A file with any other ending, such as a pipe, is taken for YAML. */
export function readInventoryFile(file: string, unfolding: Unfolding): InventoryFile {
  if (WORKBOOK.test(endingOf(file))) throw new Error(`${file}: ${WORKBOOK_ADVICE}`);
  const reader = READERS.get(endingOf(file)) ?? (isTableAsText(file) ? fromCsv : fromYaml);
  return reader(file, readTextFile(file, { keepsByteOrderMark: reader === fromYaml }), unfolding);
}
