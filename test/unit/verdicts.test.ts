import { describe, expect, test } from 'vitest';
import { gateCheck, isCutoverUnderWay } from '../../api/console/checks/cutover.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { forStoring } from '../../core/gate/report.ts';

const COMPARED = { open: true, hosts: 5, compared_nodes: 5, revision: 1, old_classifier: { name: 'Cobbler' } };

test.each([
  [{}, 'was open and compared every node', true],
  [{ assumed: ['no manifest reads $enc_role'] }, 'was open only on assumptions', false],
  [{ compared_nodes: 0 }, 'compared only 0 of 5 nodes', false],
  [{ compared_nodes: undefined, revision: undefined, old_classifier: undefined }, 'with this release', false],
  [{ compared_nodes: undefined, compared_hosts: 3 }, 'compared only 3 of 5 nodes', false],
])('a gate with %j: %s', (fields, words, met) => {
  const check = gateCheck({ nodes: 5, changedSince: 0, comparison: { id: 1, report: { ...COMPARED, ...fields } } });
  expect(`${check.text} ${check.advice}`).toContain(words);
  expect(check.met).toBe(met);
});

const day = (number) => new Date(Date.UTC(2027, 0, number)).toISOString();

test.each([
  ['a week after the last node moved', {}, false],
  ['with the fallback set, whatever is declared', { fallbackIsSet: true, declaredDone: true }, true],
  ['while a node has never asked', { arrivals: { latest: day(2), isComplete: false } }, true],
  ['if the nodes moved long after the gate', { arrivals: { latest: day(8), isComplete: true } }, true],
  ['after another gate against the old classifier', { lastUse: day(8) }, true],
  ['if the nodes stopped asking', { lastAsked: day(3) }, true],
])('whether a cutover is under way %s', (_, facts, expected) => {
  const settled = { lastUse: day(1), arrivals: { latest: day(2), isComplete: true }, lastAsked: day(9) };
  expect(isCutoverUnderWay({ ...settled, ...facts })).toBe(expected);
});

describe('a stored result', () => {
  const storedExamples = (detail) => {
    const examples = Array.from({ length: 8 }, (_, index) => ({ host: `h${index}`, detail, diff: ['- secret'] }));
    const differences = [{ cause: 'x', hosts: 8, examples }];
    return forStoring({ problems: [], differences, broken_today: [], waived: [], notes: [] }).differences[0].examples;
  };

  test('has every host of a cause, without the diffs', () => {
    expect(storedExamples('short').map(Object.keys)).toEqual(Array(8).fill(['host', 'detail']));
  });

  test('keeps fewer hosts when all would not fit', () => {
    expect(storedExamples('x'.repeat(LIMITS.gateResultBytes / 8))).toHaveLength(3);
  });
});
