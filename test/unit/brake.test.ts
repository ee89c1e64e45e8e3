import { describe, expect, test } from 'vitest';
import { brakeReason, disruptedHosts, enforceBrake } from '../../core/plan/brake.ts';
import { emptiedStacksReason, reversed } from '../../core/plan/revert.ts';
import { onlySteps } from '../../core/plan/steps.ts';
import { applied, declared, effectOfSteps, NOTHING_STORED, reconciled } from '../support/records.ts';

const START = { params: { a: 0 }, classes: { ntp: { server: 'a' } } };
const EDITS = {
  role: { role: 'roles::db' },
  environment: { environment: 'staging' },
  params: { params: { a: 1, b: 1 } },
  'a lost parameter': { params: {} },
  'a lost class': { classes: {} },
  'a new class parameter': { classes: { ntp: { server: 'a', burst: true } } },
  'the value of a class parameter': { classes: { ntp: { server: 'b' } } },
};

function nodes(count, fields, prefix = 'n') {
  return Array.from({ length: count }, (_, index) => declared(`${prefix}${index}`, { ...START, ...fields }));
}

function brakeOf(stack, before, after) {
  const stored = applied(NOTHING_STORED, stack, { nodes: before });
  const { steps, emptying } = reconciled(stack, { nodes: after }, stored);
  const disrupted = disruptedHosts(effectOfSteps(stored, steps).hosts);
  return emptying ?? brakeReason(disrupted, { byStack: new Map([[stack, before.length]]), admitted: 0 });
}

describe('the brake', () => {
  test.each([
    [100, 20, 'delete', false],
    [100, 21, 'delete', true],
    [20, 10, 'role', false],
    [20, 11, 'role', true],
    [20, 11, 'environment', true],
    [20, 20, 'params', false],
    [20, 11, 'a lost parameter', true],
    [60, 60, 'a lost class', true],
    [20, 11, 'a new class parameter', true],
    [20, 20, 'the value of a class parameter', false],
    [1, 1, 'delete', true],
  ])('for %i nodes with %i changed by %s holds: %s', (size, affected, what, braked) => {
    const next = [...(EDITS[what] ? nodes(affected, EDITS[what]) : []), ...nodes(size).slice(affected)];
    const brake = brakeOf('default', nodes(size), next);
    expect(brake !== undefined).toBe(braked);
    if (braked) expect(() => enforceBrake(brake, false)).toThrow(new RegExp(`\\b${affected}\\b.*--allow-mass-change`));
    expect(() => enforceBrake(brake, true)).not.toThrow();
  });

  test('holds when all the nodes are replaced only in the unnamed stack', () => {
    const replacing = [nodes(2), nodes(2, {}, 'other')];
    expect(brakeOf('default', ...replacing)).toMatch(/keep none of its 2 nodes.*--stack/);
    expect(brakeOf('web', ...replacing)).toBeUndefined();
  });

  test('holds for a revert that would empty one stack among many nodes', () => {
    const undone = reconciled('web', { nodes: nodes(30) }, NOTHING_STORED).steps.node.map(reversed);
    const sizes = (web) => new Map(Object.entries({ web, db: 1000 }));
    expect(emptiedStacksReason(onlySteps({ node: undone }), sizes(30))).toContain('would empty stack "web"');
    expect(emptiedStacksReason(onlySteps({ node: undone }), sizes(300))).toBeUndefined();
  });
});
