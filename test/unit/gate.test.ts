import { isDeepStrictEqual } from 'node:util';
import { describe, expect, test } from 'vitest';
import { classify } from '../../core/classify/classification.ts';
import { documentOf, inFinalForm, readAsPuppet } from '../../core/classify/enc-answer.ts';
import { brokenToday, compareAnswers, compareWithToday } from '../../core/gate/compare.ts';
import { Waivers, waiversFor } from '../../core/gate/waivers.ts';
import { shortDiff } from '../../core/text/line-diff.ts';
import { holds, someNode } from '../support/arbitraries.ts';
import { storedNode } from '../support/records.ts';

const SIDES = ['before', 'after'];

function read(yaml) {
  return readAsPuppet(yaml);
}

function compare(before, after) {
  return compareAnswers(read(before), read(after), SIDES);
}

describe('two answers', () => {
  test('have a difference exactly when they are not equal', () => {
    holds(someNode, someNode, (first, second) => {
      const answer = (node) => inFinalForm(classify(storedNode(node), []));
      // One field at a time, since two random nodes would nearly always differ somewhere.
      for (const field of ['certname', 'role', 'environment', 'params', 'classes']) {
        const before = answer(first);
        const after = answer({ ...first, [field]: second[field] });
        expect(compareAnswers(before, after, SIDES).length === 0).toBe(isDeepStrictEqual(before, after));
      }
    });
  });

  test.each([
    ['classes: [a, b]', 'classes: [b, a]', { kind: 'class-order' }, 'the classes are in another order'],
    ['classes: [a, b]', 'classes: [a]', { kind: 'class', name: 'b' }, 'class `b` is missing'],
    ['classes: [a]', 'classes: [a, b]', { kind: 'class', name: 'b' }, 'class `b` is new'],
    [
      '{classes: [a], environment: qa}',
      'classes: [a]',
      { kind: 'environment' },
      "the environment is the agent's choice instead of `qa`",
    ],
    ['parameters: {x: 1}', 'parameters: {x: 2}', { kind: 'parameter', name: 'x' }, 'parameter `x` has another value'],
    ['parameters: {x: 1}', 'parameters: {x: "1"}', { kind: 'parameter', name: 'x' }, 'parameter `x` has another type'],
    ['parameters: {x: 1.0}', 'parameters: {x: 1}', { kind: 'parameter', name: 'x' }, 'parameter `x` has another type'],
    [
      'parameters: {x: {a: 1, b: 1}}',
      'parameters: {x: {b: 1, a: 1}}',
      { kind: 'parameter', name: 'x' },
      'parameter `x` is in another order',
    ],
    [
      'parameters: {x: {1: a}}',
      'parameters: {x: {"1": a}}',
      { kind: 'parameter', name: 'x' },
      'parameter `x` has another value',
    ],
    ['parameters: {x: null}', 'parameters: {}', { kind: 'parameter', name: 'x' }, 'parameter `x` is missing'],
    [
      'classes: [a]',
      'classes: {a: {x: 1}}',
      { kind: 'class-parameter', name: 'x', className: 'a' },
      'parameter `x` of class `a` is new',
    ],
    [
      '{classes: [a], parameters: {enc_role: [a]}}',
      '{classes: [a, b], parameters: {enc_role: [a, b]}}',
      { kind: 'class', name: 'b' },
      'class `b` is new',
    ],
  ])('%s and %s differ in %j', (before, after, subject, cause) => {
    expect(compare(before, after)).toMatchObject([
      { subject, cause, detail: expect.stringMatching(/^before has .+, after has /) },
    ]);
  });

  test('differ in each way apart, so that a waiver for one hides no other', () => {
    const causes = compare(
      '{classes: [a, b], environment: qa, parameters: {enc_role: [a, b], enc_env: qa}}',
      '{classes: {b: , a: , c: {x: 1}}, environment: live, parameters: {enc_role: own, enc_env: other}}',
    ).map(({ cause }) => cause);
    expect(causes).toEqual([
      'class `c` is new',
      'the classes are in another order',
      'the environment is `live` instead of `qa`',
      'parameter `x` of class `c` is new',
      'parameter `enc_role` has another type',
      'parameter `enc_env` has another value',
    ]);
  });

  test.each([
    ['classes: [a]', []],
    ['{classes: [a], parameters: {enc_env: testing}}', []],
    ['{classes: [a], parameters: {enc_role: [a]}}', ['parameter `enc_env` is new']],
  ])("with encapi's variables added to %s differ in %j", (today, causes) => {
    const next = read('{classes: [a], parameters: {enc_env: testing, enc_role: [a]}}');
    expect(compareWithToday(read(today), next, SIDES).map(({ cause }) => cause)).toEqual(causes);
  });

  test('are equal after one is written as a document and read back', () => {
    holds(someNode, (node) => {
      const answer = inFinalForm(classify(storedNode(node), []));
      expect(compareAnswers(answer, read(documentOf(answer)), SIDES)).toEqual([]);
    });
  });

  test('are equal whether classes without parameters come as a list or a map', () => {
    expect(compare('classes: [a, b]', 'classes: {a: , b: {}}')).toEqual([]);
  });
});

describe("today's answer", () => {
  test.each([
    ['classes: [a b]', 'it gives an invalid class', 'class'],
    ['{classes: [a], parameters: {facts: 1}}', 'it gives the reserved parameter `facts`', 'parameter'],
  ])('%s is broken: %s', (yaml, cause, kind) => {
    expect(brokenToday(read(yaml), 'it')).toMatchObject([{ cause, subject: { kind }, brokenToday: true }]);
  });
});

describe('a waiver', () => {
  const differences = compare('{classes: {x: {x: 1}}, parameters: {x: 1, y: 1}}', '{classes: [x, z], parameters: {}}');
  const unwaived = (waiver) => {
    const waivers = new Waivers([{ ...waiver, reason: 'known' }], '2027-01-02');
    return differences.filter((difference) => !waivers.covering('web1', difference)).length;
  };

  test.each([
    [{ host: 'WEB*' }, 0],
    [{ host: 'db*' }, 4],
    [{ parameter: 'x' }, 2],
    [{ parameter: '*' }, 1],
    [{ host: 'db*', parameter: '*' }, 4],
    [{ host: '*', expires: '2027-01-02' }, 0],
    [{ host: '*', expires: '2027-01-01' }, 4],
    [{ host: 'Web1' }, 0],
    [{ class: 'z' }, 3],
    [{ class: '*' }, 2],
    [{ class: 'z', parameter: 'x' }, 4],
    [{ class_parameter: 'x' }, 3],
    [{ class_parameter: 'x::x' }, 3],
    [{ class_parameter: 'z::*' }, 4],
    [{ cause: 'parameter * is missing' }, 1],
    [{ cause: 'class z is new', host: 'web1' }, 3],
    [{ parameter: 'y', from: '1', to: '(unset)' }, 3],
    [{ parameter: 'y', from: 1 }, 3],
    [{ parameter: 'y', from: '"1"' }, 4],
    [{ parameter: 'y', to: '2' }, 4],
    [{ host: '*', to: '[x, z]' }, 3],
  ])('%j leaves %i of four differences', (waiver, left) => {
    expect(unwaived(waiver)).toBe(left);
  });

  test('that the gate writes covers only its own host and value', () => {
    holds(someNode, someNode, someNode, (...nodes) => {
      const [today, accepted, later] = nodes.map(({ params }) => ({ classes: [], parameters: params }));
      const found = compareAnswers(today, accepted, SIDES);
      const waivers = new Waivers(waiversFor('a', found, 'known'), '2027-01-02');
      expect(found.filter((difference) => !waivers.covering('a', difference))).toEqual([]);
      expect(found.filter((difference) => waivers.covering('b', difference))).toEqual([]);
      for (const difference of compareAnswers(today, later, SIDES).filter((each) => waivers.covering('a', each)))
        expect(later.parameters[difference.subject.name]).toEqual(accepted.parameters[difference.subject.name]);
    });
  });
});

describe('a short diff', () => {
  const long = 'x'.repeat(200);
  test.each([
    ['a\nb\nc\nd\ne', 'a\nB\nc\nD\ne', ['- b', '- d', '+ B', '+ D']],
    ['a\nb\nc', 'a\nc\nb', ['- b', '- c', '+ c', '+ b']],
    ['a', 'a\na', ['+ a']],
    [undefined, '1\n2\n3\n4\n5\n6', ['+ 1', '+ 2', '+ 3', '+ 4', '+ ... and 2 more']],
    [`${long}1`, `${long}\u001b`, [`- ...${long.slice(-40)}1`, `+ ...${long.slice(-40)}\\u001b`]],
  ])('of %j and %j', (before, after, lines) => {
    expect(shortDiff(before, after)).toEqual(lines);
  });
});
