import { isDeepStrictEqual } from 'node:util';
import { describe, expect, test } from 'vitest';
import { classify } from '../../core/classify/classification.ts';
import { inFinalForm, readAsPuppet } from '../../core/classify/enc-answer.ts';
import { brokenToday, compareAnswers } from '../../core/gate/compare.ts';
import { ReportBuilder } from '../../core/gate/report.ts';
import { Waivers } from '../../core/gate/waivers.ts';
import { holds, someNode } from '../support/arbitraries.ts';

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
      const answer = (node) => inFinalForm(classify(node, []));
      // One field at a time, since two random nodes would nearly always differ somewhere.
      for (const field of ['certname', 'role', 'environment', 'params', 'classes']) {
        const [before, after] = [answer(first), answer({ ...first, [field]: second[field] })];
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
    expect(compare(before, after)).toEqual([
      { subject, cause, detail: expect.stringMatching(/^before has .+, after has /) },
    ]);
  });

  test('are equal whether classes without parameters come as a list or a map', () => {
    expect(compare('classes: [a, b]', 'classes: {a: , b: {}}')).toEqual([]);
  });
});

describe("today's answer", () => {
  test.each([
    ['classes: []', 'it does not know the host', 'host'],
    ['parameters: {x: 1}', 'it gives no class', 'host'],
    ['classes: [a b]', 'it gives an invalid class', 'class'],
    ['{classes: [a], parameters: {facts: 1}}', 'it gives the reserved parameter `facts`', 'parameter'],
  ])('%s is broken: %s', (yaml, cause, kind) => {
    expect(brokenToday(read(yaml), 'it')).toMatchObject([{ cause, subject: { kind }, brokenToday: true }]);
  });
});

describe('a waiver', () => {
  const differences = compare('{classes: {x: {x: 1}}, parameters: {x: 1, y: 1}}', '{classes: [x, z], parameters: {}}');
  const unwaived = (waiver) => {
    const report = new ReportBuilder(new Waivers([{ ...waiver, reason: 'known' }], '2027-01-02'));
    report.add('web1', differences);
    return report.report(1).differences.length;
  };

  test.each([
    [{ host: 'WEB*' }, 0],
    [{ host: 'db*' }, 4],
    [{ parameter: 'x' }, 2],
    [{ parameter: '*' }, 1],
    [{ host: 'db*', parameter: '*' }, 4],
    [{ host: '*', expires: '2027-01-02' }, 0],
    [{ host: '*', expires: '2027-01-01' }, 4],
  ])('%j leaves %i of four differences', (waiver, left) => {
    expect(unwaived(waiver)).toBe(left);
  });
});
