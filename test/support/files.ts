import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { atEnd } from './lifetime.ts';

/** Objects are written as JSON, and text that starts with #! is made executable. */
export function writeFiles(folder, files) {
  for (const [name, content] of Object.entries(files)) {
    const text = typeof content === 'string' || Buffer.isBuffer(content) ? content : JSON.stringify(content, null, 1);
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text, { mode: text.indexOf('#!') === 0 ? 0o755 : 0o644 });
  }
  return folder;
}

/** A folder with these files, removed when the test ends. */
export function scratch(files = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'encapi-test-'));
  atEnd(() => rmSync(folder, { recursive: true, force: true }));
  return writeFiles(folder, files);
}

export function scratchFile(name, content) {
  return join(scratch({ [name]: content }), name);
}
