import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { readAsPuppet } from '../../core/classify/enc-answer.ts';
import { decodeValues } from '../../core/codec/exact-text.ts';
import { readAsEveryPsych } from '../../core/values/yaml-psych-versions.ts';
import { yamlValue } from '../../core/values/yaml-writer.ts';
import { sample, TRICKY_STRINGS } from '../support/arbitraries.ts';

function parameter(text, name = 'ports') {
  return readAsPuppet(`parameters:\n  ${name}: ${text}\n`).parameters[name];
}

describe('in an ENC document', () => {
  test.each([
    ['22,80,', '2280'],
    ['22,,80', '2280'],
    ['1_', '1'],
    ['1__000', '1000'],
    ['-_1', '-1'],
    ['0_x1F', '31'],
    ['0,', '0'],
    ['+.inf', '.inf'],
  ])('%s is refused, with the text and the number %s on offer', (text, number) => {
    expect(() => parameter(text)).toThrow(`write "${text}" for the text, or ${number} for the number (line 2)`);
  });

  test.each(['{1_: a}', '! "22,80,"', '!!int 1_'])('such a spelling is refused in %s too', (text) => {
    expect(() => parameter(text)).toThrow('the versions of Ruby disagree');
  });

  test.each([
    ['22,80', 2280],
    ['1_000', 1000],
    ['0_7,', 7],
    ['+_1', '+_1'],
    ['08,', '08,'],
    ['"22,80,"', '22,80,'],
    ['!!str 22,80,', '22,80,'],
  ])('%s is %j, as to every version', (text, value) => {
    expect(parameter(text)).toBe(value);
  });

  test('the refusal does not show a secret', () => {
    expect(() => parameter('4711_', 'password')).toThrow(/^(?!.*4711).*versions of Ruby/);
  });
});

test('the writer leaves no text bare that a version of Psych would retype', () => {
  const unit = fc.constantFrom(...'018,_-+.:xe"\'\\\n', 'inf', 'no', 'ye\u017f', 'o\ufb00');
  for (const text of [...TRICKY_STRINGS, ...sample(fc.string({ unit, maxLength: 4 }), 5000)]) {
    const isBare = ['ruby', 'encapic'].some((reader) => yamlValue(text, reader) === text);
    if (isBare) expect(readAsEveryPsych(text)).toBe(text);
  }
});

test.each([
  ['{params: {v: {b: 1_, a: 2}}}', '1_'],
  ['{params: {v: {b:, a: 2}}}', null],
  ['params:\n  v:\n    b:\t&x.y 1\n    a: 2\n', 1],
])('the stored exact text %j still counts, although an ENC document may not be spelled so', (exact, b) => {
  const { params } = decodeValues({ params: { v: { a: 2, b } }, exact });
  expect(params.v.entries).toEqual([
    ['b', b],
    ['a', 2],
  ]);
});
