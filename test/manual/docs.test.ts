import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Ajv } from 'ajv';
import { load } from 'js-yaml';
import { describe, expect, test } from 'vitest';
import { buildProgram } from '../../cli/program.ts';
import { EXAMPLE_INVENTORY, ROOT } from '../../scripts/project.ts';
import { generatedDocs } from '../../scripts/reference.ts';
import { inSteps } from '../support/lifetime.ts';

const PAGES = [
  'README.md',
  'CONTRIBUTING.md',
  ...readdirSync(join(ROOT, 'docs'))
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
];

function read(path) {
  return readFileSync(join(ROOT, path), 'utf8');
}

test('the generated docs are current (npm run docs)', async () => {
  for (const [path, text] of Object.entries(await generatedDocs())) expect(read(path)).toBe(text);
});

describe('the published JSON Schema', () => {
  const step = inSteps(() => {
    const validate = new Ajv({ allowUnionTypes: true }).compile(JSON.parse(read('docs/inventory.schema.json')));
    return { validate };
  });

  step('takes the example', ({ validate }) => {
    expect(validate(load(readFileSync(EXAMPLE_INVENTORY, 'utf8')))).toBe(true);
  });

  step('refuses a misspelt field', ({ validate }) => {
    expect(validate({ nodes: { a: { role: 'x', enviroment: 'y' } } })).toBe(false);
  });
});

test('the manual names every setting of encapi-enc', () => {
  const settings = new Set(read('puppet/encapi-enc').match(/ENCAPI_[A-Z_]+/g));
  expect([...settings].filter((name) => !read('docs/puppet.md').includes(`\`${name}`))).toEqual([]);
});

test.each(PAGES)('%s links only to what exists', (page) => {
  const broken = [...read(page).matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g)].filter(([, file, anchor]) => {
    const target = file ? join(dirname(page), file) : page;
    if (!existsSync(join(ROOT, target))) return true;
    const anchors = anchor
      ? read(target)
          .match(/(?<=^#+ ).*/gm)
          .map((heading) =>
            heading
              .toLowerCase()
              .replace(/[^\w -]/g, '')
              .replaceAll(' ', '-'),
          )
      : [''];
    return !anchors.includes(anchor);
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test.each(PAGES)('%s names only source files that exist', (page) => {
  const paths = read(page).match(
    /(?<=`)(?:api|cdktf|cli|client|core|gate|inventory|io|provider|sources|test)\/[a-z/.-]+(?=`)/g,
  );
  expect((paths ?? []).filter((path) => !existsSync(join(ROOT, path)))).toEqual([]);
});

test.each(PAGES)('%s uses only commands and flags that exist', (page) => {
  const blocks = [
    ...read(page)
      .replaceAll('\\\n', '')
      .matchAll(/```.*?```|`[^`\n]+`/gs),
  ].flatMap(([code]) => code.split('\n'));
  const lines = blocks.flatMap((line) => line.match(/(?<=(?:^|`|npx |\| |\$\()encapi )[a-z][^|&>#`)]*/g) ?? []);
  const wrong = lines.filter((line) => {
    const words = line.trim().split(/\s+/);
    let command = buildProgram();
    while (command?.commands.length > 0 && words.length > 0) {
      const word = words.shift();
      command = command.commands.find((child) => child.name() === word);
    }
    return (
      !command ||
      (line.match(/(?<=[\s[])--[a-z-]+/g) ?? []).some((flag) => !command.options.some(({ long }) => long === flag))
    );
  });
  expect(wrong).toEqual([]);
});
