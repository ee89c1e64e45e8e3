import fc from 'fast-check';
import { yamlValue } from '../../core/values/yaml-writer.ts';
import { run } from '../../scripts/sandbox.ts';
import { encDocumentText } from './enc-documents.ts';

// YAML text at the edge of the syntax, and real Ruby as its judge.

function joined(...parts) {
  return fc.tuple(...parts).map((texts) => texts.join(''));
}

function repeated(pieces, maxLength) {
  return fc.array(fc.constantFrom(...pieces), { maxLength, size: 'max' }).map((texts) => texts.join(''));
}

const PIECES = [
  ...' \t\n\n\r:,-?#[]{}\'"|>!&*%@\\ab1',
  ...['  ', '\r\n', ': ', ', ', '- ', '? ', ' #c', '\n  ', '\n    ', '\n\t', '\n \t', '\\\n', "''", '\\x41', '\\ud83d'],
  ...['&a ', '*a', '*a ', '&a:b ', '<<: ', '! ', '!!str ', '!!int ', '!!float ', '!x ', '!binary ', '!<!!str> '],
  ...['|+\n', '>-\n', '|2\n', '\n---\n', '--- ', '\n...\n', '%YAML 1.1\n', '%TAG !! !x\n', 'no', '~', 'k: ', '\nk: '],
  ...['\u0085', '\u2028', '\ufeff', '\u007f', '\u00a0', '😀'],
];

const blockScalarText = joined(
  fc.constantFrom('a:\n  v: ', 'a:\n  v: ', 'v: ', 'a:\n- ', 'a:\n  - v: &x ', 'a:\n  ? ', 'v:\n  '),
  fc.constantFrom('|', '>'),
  fc.constantFrom('', '', '+', '+', '-', '1', '2', '+2', '2-', '4+'),
  fc.constantFrom('\n', '\n', '\n', '\r\n', ' # c\n', '#c\n', '\t\n', '', ' '),
  repeated(['\n', '\n', '\r\n', ' ', '  ', '    ', '    x', '    y\n', '      z\n', '    \tt\n', '\t', '# c'], 7),
  fc.constantFrom('', '', '\n', '\nw: 1\n', '\n  w: 1', '\n...\n', '\n---\n'),
);

const foldedScalarText = fc
  .tuple(
    fc.constantFrom(['a:\n  v: ', ''], ['v: [', ']'], ['{"v": ', '}'], ['', ': 1']),
    fc.constantFrom('"', '"', "'", ''),
    repeated(
      ['x', 'no', 'n', ' ', '\t', '\n', '\n   ', '\n   ', '\r\n   ', '\\', '\\\n   ', '\\ ', "''", '#', ':', '---'],
      6,
    ),
  )
  .map(([[before, after], mark, body]) => before + mark + body + mark + after);

const longKeyText = fc
  .tuple(
    fc.constantFrom(['', ': 1'], ['a: 1\n', ' : 1'], ['{"', '": 1}'], ['? ', '\n: 1'], ['- &a ', ': 1'], ['[', ': 1]']),
    fc.constantFrom(...'ké😀'),
    fc.integer({ min: 1018, max: 1027 }),
  )
  .map(([[before, after], letter, length]) => before + letter.repeat(length) + after);

const SOUND = [
  '---\nclasses:\n- a\n- b\nparameters:\n  m: {k: 1, l: [x, "y"], n: }\n  t: |\n    x\n\n    y\n  e:\n...\n',
  '%YAML 1.1\n--- !x\nbase: &a\n  k: 1 # c\n  l: &b [1, {m: 2}]\nv:\n  <<: *a\n  w: *b\n  ? k\n  : - 1\n    - - 2\n',
  '{\n\t"classes": ["a"],\n\t"parameters": {"k":1,"l":[true,null,"\\u00e9"]}\n}\n',
  '- &a k: !!str 1\n  *a : ! "2"\n- ? x\n  ? y\n-\n- [a: 1, ? b : 2, {c, d: }]\n- &a [&b 1, *b]\n- {<<: [{x: 1}]}\n- *a\n',
  'a: &a [{x: 1}]\r\nb: &b {y: 2}\r\nc:\r\n  <<: *b\r\n  d: one\r\n    two\r\n  e: !!float 1\r\n  f: !!binary aGk=\r\n',
];

const edit = fc.tuple(fc.noBias(fc.nat(9999)), fc.constantFrom(0, 0, 0, 1, 1, 2, 9999), fc.constantFrom('', ...PIECES));

function edited(text, [place, length, put]) {
  const characters = [...text];
  characters.splice(place % (characters.length + 1), length, put);
  return characters.join('');
}

const mutatedText = fc
  .tuple(
    fc.oneof({ arbitrary: fc.constantFrom(...SOUND), weight: 5 }, encDocumentText),
    fc.array(edit, { minLength: 1, maxLength: 2 }),
  )
  .map(([text, edits]) => edits.reduce(edited, text));

export const multilineScalarText = fc.oneof(blockScalarText, foldedScalarText);

export const oddYamlText = fc.oneof(
  { arbitrary: mutatedText, weight: 40 },
  { arbitrary: joined(fc.constantFrom('', 'v: ', 'v: [', 'a: &a 1\nv:\n  w: '), repeated(PIECES, 6)), weight: 20 },
  { arbitrary: multilineScalarText, weight: 40 },
  longKeyText,
);

/** Ruby's `inspect` of each document as Puppet loads it, or null if Ruby rejects it. ASCII is alike in any encoding. */
async function inspectEach(documents) {
  const script = `
    inspected = JSON.parse(STDIN.read.force_encoding('UTF-8')).map do |text|
      YAML.safe_load(text, permitted_classes: [Symbol], aliases: true).inspect.gsub(/\\\\x(?=[0-7])/) { '\\u00' }
    rescue StandardError
      nil
    end
    print JSON.generate(inspected)`;
  const result = await run('ruby', ['-W0', '-ryaml', '-rjson', '-e', script], { input: JSON.stringify(documents) });
  if (result.code !== 0) throw new Error(result.output);
  return JSON.parse(result.stdout);
}

/**
 * Compares `read` with Ruby. `wrong` has the texts that it accepts and Ruby rejects or reads otherwise, and `refused`
 * those that only Ruby accepts.
 */
export async function againstRuby(texts, read) {
  const outcomes = [];
  for (const text of texts) {
    try {
      outcomes.push({ text, written: yamlValue([(await read(text)) ?? null], 'ruby') });
    } catch (error) {
      outcomes.push({ text, error: error.message });
    }
  }
  const inRuby = await inspectEach([...texts, ...outcomes.map(({ written = '[' }) => written)]);
  const judged = outcomes.map((outcome, index) => ({
    ...outcome,
    ruby: inRuby[index],
    encapi: inRuby[texts.length + index]?.slice(1, -1),
  }));
  return {
    agreed: judged.filter(({ ruby, encapi }) => ruby === encapi).length,
    wrong: judged.filter(({ error, ruby, encapi }) => !error && ruby !== encapi),
    refused: judged.filter(({ error, ruby }) => error && ruby !== null),
  };
}
