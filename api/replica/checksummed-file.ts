import { createHash, hash, randomUUID } from 'node:crypto';
import { open, readdir, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { inChunks } from '../json/stream.ts';

// A private file with one JSON value on each line, and the SHA-256 of those lines on the last.

const DRAFT_PREFIX = '.draft-';
const CHECKSUM_LINE_BYTES = 65;
const ABANDONED_DRAFT_MS = 60_000;

async function* withChecksum(values: Iterable<unknown>): AsyncGenerator<string> {
  function* lines(): Generator<string> {
    for (const value of values) yield `${JSON.stringify(value)}\n`;
  }
  const checksum = createHash('sha256');
  for await (const chunk of inChunks(lines())) {
    checksum.update(chunk);
    yield chunk;
  }
  yield `${checksum.digest('hex')}\n`;
}

/** Replaces the file in one step. With `flush`, it is on the disk before it takes the place of the old one. */
export async function writeChecksummed(path: string, values: Iterable<unknown>, flush: boolean): Promise<void> {
  const draft = join(dirname(path), DRAFT_PREFIX + randomUUID());
  try {
    await writeFile(draft, withChecksum(values), { mode: 0o600, flag: 'wx', flush });
    await rename(draft, path);
  } catch (error) {
    await rm(draft, { force: true });
    throw error;
  }
}

function* valuesOf(lines: Buffer): Generator<unknown> {
  for (let start = 0, end = lines.indexOf('\n'); end >= 0; start = end + 1, end = lines.indexOf('\n', start)) {
    yield JSON.parse(lines.toString('utf8', start, end));
  }
}

/** Throws if the file is damaged, or if another user could have put it there. */
export async function readChecksummed(path: string): Promise<Generator<unknown>> {
  const file = await open(path);
  try {
    const { uid } = await file.stat();
    if (uid !== (process.getuid?.() ?? uid)) throw new Error('it belongs to another user');
    const bytes = await file.readFile();
    const lines = bytes.subarray(0, -CHECKSUM_LINE_BYTES);
    if (bytes.toString('utf8', lines.length) !== `${hash('sha256', lines)}\n`) throw new Error('it is damaged');
    return valuesOf(lines);
  } finally {
    await file.close();
  }
}

/** Removes what a process that was killed while writing has left. */
export async function removeOldDrafts(folder: string): Promise<void> {
  for (const name of (await readdir(folder)).filter((entry) => entry.startsWith(DRAFT_PREFIX))) {
    const draft = await stat(join(folder, name)).catch(() => undefined);
    if (draft && Date.now() - draft.mtimeMs > ABANDONED_DRAFT_MS) await rm(join(folder, name), { force: true });
  }
}
