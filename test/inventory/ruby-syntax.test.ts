import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { refuseAmbiguousText } from '../../core/values/yaml-ambiguities.ts';
import { parseYaml } from '../../core/values/yaml-parser.ts';
import { AS_RUBY, readYaml } from '../../core/values/yaml-reader.ts';
import { fromYaml } from '../../inventory/from-yaml.ts';
import { ROOT } from '../../scripts/project.ts';
import { sample } from '../support/arbitraries.ts';
import { describeWith, succeed } from '../support/programs.ts';
import { loadInRuby } from '../support/puppet.ts';
import { againstRuby, multilineScalarText, oddYamlText } from '../support/yaml-texts.ts';

function asEncDocument(text) {
  return readYaml(text, AS_RUBY)[0];
}

function caseText(name) {
  return readFileSync(join(ROOT, 'test/cases/enc-syntax', name), 'utf8');
}

function paramsOf(text) {
  const { nodes, errors } = fromYaml('a.test.yaml', text);
  expect(errors).toEqual([]);
  return new Map(nodes).get('a.test').params;
}

const awkwardText = fc.string({
  unit: fc.constantFrom(...' \t\n\n\r:-?#[]{}\'"|>!&*%@\\aé😀\ufeff', ', ', '---', '...', 'many words '.repeat(6)),
  maxLength: 6,
});
const { awkwardValue } = fc.letrec((tie) => ({
  awkwardValue: fc.oneof(
    { maxDepth: 2 },
    awkwardText,
    fc.constantFrom(null, true, 7, 1.5),
    fc.array(tie('awkwardValue'), { maxLength: 3 }),
    fc.dictionary(awkwardText, tie('awkwardValue'), { maxKeys: 3 }),
  ),
}));
const DOCUMENTS = sample(awkwardValue, 120).map((value) => ({ parameters: { value } }));

async function expectAllRead(texts) {
  expect(await againstRuby(texts, asEncDocument)).toEqual({ agreed: texts.length, wrong: [], refused: [] });
}

async function writtenBy(program, ...args) {
  return JSON.parse(await succeed(program, args, { input: JSON.stringify(DOCUMENTS) }));
}

describeWith(['ruby'], 'an ENC document', () => {
  test('has the value that Ruby reads, or is refused', async () => {
    const { agreed, wrong } = await againstRuby(sample(oddYamlText, 8000), asEncDocument);
    expect(wrong).toEqual([]);
    expect(agreed).toBeGreaterThan(2000);
  });

  test('is read as Psych writes it', async () => {
    const script = `
      styles = [{}, { header: true, line_width: 20, indentation: 4 }, { canonical: true }]
      documents = JSON.parse(STDIN.read.force_encoding('UTF-8'))
      print JSON.generate(documents.product(styles).map { |each, style| Psych.dump([each, each], style) })`;
    await expectAllRead(await writtenBy('ruby', '-ryaml', '-rjson', '-e', script));
  });

  test('is read as a JSON writer writes it', async () => {
    const documents = [...DOCUMENTS, { parameters: { value: 'a\u2028b' } }];
    await expectAllRead(documents.flatMap((each) => ['', 2, '\t'].map((indent) => JSON.stringify(each, null, indent))));
  });

  test('keeps the empty line of |+ at the end of its file', async () => {
    const text = caseText('keep.min.test.yaml');
    expect(paramsOf(text)).toEqual((await loadInRuby([text]))[0].parameters);
  });

  test.each([
    [caseText('flow.min.test.yaml'), /:3: .*right after a colon; put a space/],
    ['parameters:\n  a:\n    -\tb\n', /:3: .*a tab here; use spaces/],
    ['parameters:\n  a: 1\n\t\n', /:3: .*tab.*; use spaces/],
    ['parameters:\n  a: "\\ud83d\\ude00"\n', /:2: .*not a whole character; write/],
    ['parameters:\n  a: &x.y 1\n', /:2: .*name of an anchor.*; rename it/],
    [`parameters: {${'k'.repeat(1025)}: 1}\n`, /:1: .*more than 1024 characters.*; shorten it/],
  ])('that Ruby rejects is refused with the line, the cause and the remedy (%#)', async (text, message) => {
    expect(await loadInRuby([text])).toEqual([{ $error: 'Psych::SyntaxError' }]);
    expect(() => paramsOf(text)).toThrow(message);
  });
});

describeWith(['ruby', 'pyyaml'], 'an ENC document from PyYAML', () => {
  test('is read in every style', async () => {
    const script = `
import json, sys, yaml
styles = [{}, dict(default_flow_style=True), dict(allow_unicode=True, width=20, default_flow_style=None),
          dict(canonical=True, version=(1, 1)), dict(default_style='|'), dict(default_style='>', line_break='\\r\\n')]
print(json.dumps([yaml.safe_dump(each, **style) for each in json.load(sys.stdin.buffer) for style in styles]))`;
    await expectAllRead(await writtenBy('/usr/bin/python3', '-c', script));
  });
});

test.each([
  ['an anchor with a colon', 'a: &x:y 1', /name of an anchor/],
  ['an anchor that is used again inside its value', 'a: &x [&x 1]', /inside its own value/],
  ['a merge of an alias of a list', 'a: &x [{b: 1}]\n  c: {<<: *x}', /does not merge an alias of a list/],
  ['an alias of the key <<', 'a: &x <<\n  c: {*x : {b: 1}}', /cannot stand for the key <</],
  ['base64 with padding in the middle', 'a: !binary aGk=aGk=', /not base64/],
  ['a short text with a keyword on one of its lines', 'a: no\n\n    n', /may take for a boolean/],
  ['a tab before a value, on which Puppet Server fails', 'a:\t1', /a tab here/],
  ['? in bare text in brackets, on which Puppet Server fails', 'a: [b?c]', /put the text in quotes/],
])('an ENC document is refused for %s', (_, entries, message) => {
  expect(() => paramsOf(`parameters:\n  ${entries}\n`)).toThrow(message);
});

describeWith(['ruby'], 'a text of several lines in an inventory', () => {
  test('has the value that Ruby reads, or is refused', async () => {
    const texts = sample(multilineScalarText, 3000).filter((text) => /^[av{]/.test(text));
    const { agreed, wrong } = await againstRuby(texts, (text) => {
      const yaml = parseYaml(text);
      refuseAmbiguousText(yaml);
      return readYaml(yaml, { bare: AS_RUBY.bare, bareKey: AS_RUBY.bare })[0];
    });
    // Ruby never sees an inventory, so that may have what only YAML 1.2 allows.
    expect(wrong.filter(({ ruby }) => ruby !== null)).toEqual([]);
    expect(agreed).toBeGreaterThan(800);
  });
});

describe('an inventory', () => {
  const withMotd = (text) => `nodes:\n  a.test:\n    role: web\n    params:\n      motd: ${text}`;

  test.each([
    ['|+\n\n', '\n'],
    ['|\n        hello\n', 'hello\n'],
    ['|-\n        hello', 'hello'],
  ])('that ends in %j has the text %j', (text, motd) => {
    expect(paramsOf(withMotd(text))).toEqual({ motd });
  });

  test('that ends inside | without a line break is refused', () => {
    expect(() => paramsOf(withMotd('|\n        hello'))).toThrow(/:6: .*end the file with a line break/);
  });
});
