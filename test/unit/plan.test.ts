import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { classify } from '../../core/classify/classification.ts';
import { encDocument } from '../../core/classify/enc-document.ts';
import { Layering } from '../../core/classify/layering.ts';
import { describePlan } from '../../core/plan/describe.ts';
import { holds } from '../support/arbitraries.ts';
import {
  applied,
  declared,
  effectOfSteps,
  NOTHING_STORED,
  reconciled,
  someDesiredSet,
  someStack,
  someStored,
  withOverride,
} from '../support/records.ts';

function planOf(stored, stack, desired, listLimit = 100) {
  const { steps, unchanged } = reconciled(stack, desired, stored);
  const effect = effectOfSteps(stored, steps);
  return describePlan({ stack, steps, effect, unchanged: unchanged.length, notes: [], warnings: [] }, listLimit);
}

function answerOf(stored, certname) {
  const node = stored.node.get(certname);
  return node && classify(node, new Layering(stored.role, stored.group.values()).below(node));
}

function documentsOf(stored, certname) {
  const answer = answerOf(stored, certname);
  return answer && ['final', 'finalMap'].map((form) => encDocument(answer, form));
}

function web(default_params) {
  return [{ name: 'roles::web', default_params }];
}

describe('a plan', () => {
  test('shows exactly the changes in the answers of the nodes of all stacks', () => {
    holds(someStored, someStack, someDesiredSet, (before, stack, desired) => {
      const after = applied(before, stack, desired);
      fc.pre(after !== before);
      const { changes } = planOf(before, stack, desired);
      for (const certname of new Set([...before.node.keys(), ...after.node.keys()])) {
        const change = changes.find(({ kind, name }) => kind === 'node' && name === certname);
        const isSame = isDeepStrictEqual(documentsOf(before, certname), documentsOf(after, certname));
        if (isSame) expect(change?.action).not.toBe('reached');
        else expect(change).toBeDefined();
        if (!after.node.has(certname)) continue;
        const [old, now] = [before, after].map((stored) => answerOf(stored, certname)?.parameters ?? {});
        const differing = ['a', 'b', 'c'].filter((key) => !isDeepStrictEqual(old[key], now[key]));
        expect(new Set(change?.fields.filter(({ field }) => field.startsWith('params.')))).toEqual(
          new Set(differing.map((key) => ({ field: `params.${key}`, before: old[key], after: now[key] }))),
        );
      }
    });
  });

  const seeded = applied(NOTHING_STORED, 'one', { nodes: ['changed', 'gone', 'kept'].map((name) => declared(name)) });
  const edited = {
    roles: web({ port: 80 }),
    nodes: [declared('new'), declared('changed', { params: { a: 1 } }), declared('kept')],
  };
  const actions = (plan) => plan.changes.map(({ action, name }) => `${action} ${name}`);

  test('lists the most dangerous changes first', () => {
    expect(actions(planOf(seeded, 'one', edited))).toEqual([
      'delete gone',
      'update roles::web',
      'update changed',
      'create new',
      'reached kept',
    ]);
  });

  test('counts the changes that it cuts', () => {
    const cut = planOf(seeded, 'one', edited, 2);
    expect(actions(cut)).toEqual(['delete gone', 'update roles::web']);
    expect(cut).toMatchObject({ unlisted: 3, counts: planOf(seeded, 'one', edited).counts });
  });

  test('shows a value that only moves from the node to its role as a change of its own values', () => {
    const stored = applied(NOTHING_STORED, 'one', { nodes: [declared('a', { params: { port: 80 } })] });
    expect(planOf(stored, 'one', { roles: web({ port: 80 }), nodes: [declared('a')] }).changes.at(-1).fields).toEqual([
      { field: 'own params.port', before: 80 },
    ]);
  });

  test('shows where an overridden node will return to', () => {
    const stored = withOverride(
      applied(NOTHING_STORED, 'one', { nodes: [declared('a')] }),
      'a',
      'testing',
      '2027-01-01',
    );
    const { changes } = planOf(stored, 'one', { nodes: [declared('a', { environment: 'staging' })] });
    expect(changes[0].fields).toEqual([{ field: 'returns_to', before: 'production', after: 'staging' }]);
    expect(changes[0].impact).toBe('reclassified');
  });
});
