import { randomUUID } from 'node:crypto';
import {
  accessSync,
  chmodSync,
  constants,
  existsSync,
  lstatSync,
  readFileSync,
  readlinkSync,
  realpathSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { getBOMEncoding } from '@exodus/bytes/encoding-lite.js';
import { readTextFile } from '../../io/text-file.ts';

const BYTE_ORDER_MARK = '\ufeff';

/** Returns the path that a symbolic link leads to, even if nothing is there yet. */
function resolveLink(path: string): string {
  if (!lstatSync(path, { throwIfNoEntry: false })?.isSymbolicLink()) return path;
  if (statSync(path, { throwIfNoEntry: false })) return realpathSync(path);
  return resolveLink(resolve(realpathSync(dirname(path)), readlinkSync(path)));
}

/** A text file that is replaced in one step, and keeps its mode, its encoding and its byte-order mark. */
export class SavedFile {
  /** The path of the file itself, with any symbolic link resolved. */
  readonly path: string;
  /** The text has no byte-order mark, and is undefined if the file does not exist. */
  readonly text: string | undefined;
  private readonly draftPath: string;
  private hasDraft = false;

  constructor(name: string) {
    this.path = resolveLink(name);
    this.text = existsSync(this.path) ? readTextFile(name) : undefined;
    this.draftPath = join(dirname(this.path), `.draft-${randomUUID()}.yaml`);
  }

  /** Writes `text` to a hidden file beside this one, and gives its path. A new file gets the mode of `modeFrom`. */
  draft(text: string, modeFrom = this.path): string {
    const exists = this.text !== undefined;
    const encoding = exists ? getBOMEncoding(readFileSync(this.path)) : null;
    const bytes = Buffer.from(
      encoding ? BYTE_ORDER_MARK + text : text,
      encoding?.startsWith('utf-16') ? 'utf16le' : 'utf8',
    );
    const mode = statSync(exists ? this.path : modeFrom, { throwIfNoEntry: false })?.mode;
    try {
      if (exists) accessSync(this.path, constants.W_OK);
      writeFileSync(this.draftPath, encoding === 'utf-16be' ? bytes.swap16() : bytes, {
        mode,
        flag: 'wx',
        flush: true,
      });
      if (mode !== undefined) chmodSync(this.draftPath, mode);
    } catch (error) {
      const { code } = error as NodeJS.ErrnoException;
      const advice = code === 'ENOENT' ? 'make its folder first' : 'check that you may write to it and to its folder';
      throw new Error(`${this.path}: it cannot be written (${code}); ${advice}`, { cause: error });
    }
    this.hasDraft = true;
    return this.draftPath;
  }

  /** Puts the draft, if there is one, in the place of the file. */
  commit(): void {
    if (this.hasDraft) renameSync(this.draftPath, this.path);
  }

  discardDraft(): void {
    if (existsSync(this.draftPath)) rmSync(this.draftPath);
  }
}
