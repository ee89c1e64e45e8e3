import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { isSimple, parseSimple, parseYaml } from '../../core/values/yaml-parser.ts';
import { AS_RUBY, readYaml } from '../../core/values/yaml-reader.ts';
import { parseLikeRuby } from '../../core/values/yaml-ruby-parser.ts';
import { sample } from '../support/arbitraries.ts';

const SOUND = [
  '{"a b": [1, -2.5, 1.0e+21, {}, []], 443: {true: null, "#,:": "x"}}',
  `# hosts
---
nodes:
  web1.example.net:   # first
    role: roles::web
    params: {rack: r1, ports: [80, 443], 'it': "a # b"}

    classes:
    - ntp
    -   motd: {text: grüß dich}
        "<<": {a: ~}
    empty:
  db1:
      - a b:c
      - [ x , -1 ]
last: http://a/b#c
`,
  'a:\n  b: [1]\nc:\n  b: [1]\nd:\n  b: [1]\n  e:\nf: {b: 1}\ng: {b: 1}\nh: {b: 1.0}\n',
  '- a:\n  - b\n  c: d\n- e\n',
];
const PIECES = [
  ...'{}[],:?"\' -.+e1#\\&*!|>%@`~$/=<\n\t\r\u00a0\u0085\u2028é',
  ...['', ', ', ': ', ':\n', '- ', '  ', '\n  ', '\n- ', ' #', '::', '---', '...', '\n---\n', '\n... ', '<<', 'k: v'],
];

const edit = fc.tuple(fc.nat(), fc.nat(3), fc.constantFrom(...PIECES));
const edited = fc
  .tuple(fc.constantFrom(...SOUND), fc.array(edit, { minLength: 1, maxLength: 3 }))
  .map(([sound, edits]) =>
    edits.reduce((text, [at, length, put]) => {
      const start = at % (text.length + 1);
      return text.slice(0, start) + put + text.slice(start + length);
    }, sound),
  );
const texts = sample(edited, 30_000);
const taken = [...SOUND, ...texts].filter((text) => parseSimple(text));

/** A tab in a comment changes no value, and sends a text to the general parsers. */
function notSimple(text) {
  return `${text}\n#\t`;
}

function attempt(read) {
  try {
    return read();
  } catch ({ message, line }) {
    return { message, line };
  }
}

/** The values with a mark on each bare scalar, and the line of each entry. */
function reading(yaml, likeRuby) {
  const lines = [];
  const bare = (text) => `bare ${text}`;
  const onEntry = ({ path, line }) => lines.push(`${path} ${line}`);
  return [attempt(() => readYaml(yaml, { bare, bareKey: bare, likeRuby, onEntry })), lines];
}

describe('the shortcut for simple YAML', () => {
  test('takes the usual texts, and leaves many odd ones', () => {
    expect(taken.slice(0, SOUND.length)).toEqual(SOUND);
    expect(taken.length).toBeGreaterThan(texts.length / 10);
    expect(taken.length).toBeLessThan(texts.length / 2);
  });

  test.each([
    ['js-yaml', parseYaml, false],
    ["the parser of Ruby's syntax", parseLikeRuby, true],
  ])('gives the values and the lines that %s gives', (_, parse, likeRuby) => {
    for (const text of taken) {
      const general = parse(notSimple(text));
      expect(isSimple(general)).toBe(false);
      expect(reading(parseSimple(text), likeRuby), text).toEqual(reading(general, likeRuby));
    }
  });

  test.each([
    ['a key that is too long for Ruby', `${'k'.repeat(1025)}: 1`],
    ['brackets past the limit of nesting', `${'['.repeat(100_000)}${']'.repeat(100_000)}`],
    ['maps past the limit of nesting', Array.from({ length: 200 }, (_, depth) => `${' '.repeat(depth)}a:\n`).join('')],
    ['a scalar of a million words', `a: ${'b '.repeat(1_000_000)}`],
  ])('leaves %s', (_, text) => {
    expect(parseSimple(text)).toBeUndefined();
  });
});

describe('entries with the same text', () => {
  const sharing = { ...AS_RUBY, sharesEqualEntries: true };

  test('share one value', () => {
    const [{ a, c, d, f, g, h }] = readYaml(SOUND[2], sharing);
    expect([a === c, f === g, a === d, g === h]).toEqual([true, true, false, false]);
  });

  test('are read as they are without sharing', () => {
    for (const text of taken)
      expect(
        attempt(() => readYaml(text, sharing)),
        text,
      ).toEqual(attempt(() => readYaml(text, AS_RUBY)));
  });
});
