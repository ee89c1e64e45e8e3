import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { ENCAPI } from '../../scripts/project.ts';

/** The text of a file of the bundle, and of each one that it imports before it runs. */
function loadedWith(file, texts = new Map()) {
  if (texts.has(file)) return texts;
  texts.set(file, readFileSync(file, 'utf8'));
  for (const [, path] of texts.get(file).matchAll(/^(?:import|\} from) "(\.[^"]+)";$/gm))
    loadedWith(join(dirname(file), path), texts);
  return texts;
}

test('the command starts without the server and without the libraries that are bundled with it', () => {
  // esbuild heads the code of each source file with its path.
  const sources = [...loadedWith(ENCAPI).values()].flatMap((text) => text.match(/(?<=^\/\/ )\S+\.[cm]?[jt]s$/gm) ?? []);
  expect(sources).toEqual(expect.arrayContaining(['cli/main.ts', 'client/client.ts']));
  expect(sources.filter((path) => /^(?:api|cdktf)\/|node_modules\//.test(path))).toEqual([]);
});
