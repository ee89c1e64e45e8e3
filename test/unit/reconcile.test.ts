import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { NO_VALUES } from '../../core/model/declarations.ts';
import { declaredEnvironment } from '../../core/model/placement.ts';
import { byKind } from '../../core/model/records.ts';
import { brokenReferences, reversed } from '../../core/plan/revert.ts';
import { holds } from '../support/arbitraries.ts';
import {
  afterSteps,
  applied,
  declared,
  NOTHING_STORED,
  reconciled,
  someDesiredSet,
  someStack,
  someStored,
} from '../support/records.ts';

/** A property of every apply that has no conflict. */
function holdsForApplies(check) {
  holds(someStored, someStack, someDesiredSet, (before, stack, desired) => {
    const { steps, conflicts } = reconciled(stack, desired, before);
    fc.pre(conflicts.length === 0);
    check({ before, stack, desired, steps, after: afterSteps(before, steps) });
  });
}

describe('reconcile', () => {
  test('leaves the stack with exactly the declared nodes', () => {
    holdsForApplies(({ stack, desired, after }) => {
      const own = [...after.node.values()].filter((node) => node.stack === stack);
      expect(
        new Set(
          own.map(({ placement, stack: _, ...node }) => ({ ...node, environment: declaredEnvironment(placement) })),
        ),
      ).toEqual(new Set(desired.nodes.map(({ take_from: _, ...node }) => ({ ...NO_VALUES, ...node }))));
    });
  });

  test('changes nothing the second time', () => {
    holdsForApplies(({ stack, desired, after }) => {
      expect(reconciled(stack, desired, after)).toMatchObject({
        steps: byKind(() => []),
        conflicts: [],
        emptying: undefined,
      });
    });
  });

  test("changes another stack's record only to take over a node that says so", () => {
    holdsForApplies(({ stack, desired, steps }) => {
      const ofOthers = Object.values(steps)
        .flat()
        .filter(({ before }) => before?.stack && before.stack !== stack);
      for (const { before, after } of ofOthers) {
        expect(desired.nodes).toContainEqual(
          expect.objectContaining({ certname: before.certname, take_from: before.stack }),
        );
        expect(after.stack).toBe(stack);
      }
    });
  });

  test('leaves every role and environment that exists or is named', () => {
    holdsForApplies(({ before, desired, after }) => {
      for (const kind of ['role', 'environment']) {
        const needed = [...before[kind].keys(), ...desired.nodes.map((node) => node[kind])];
        expect([...after[kind].keys()]).toEqual(expect.arrayContaining(needed));
      }
    });
  });

  test('names the owner of a node or a definition that is in the way', () => {
    const web = (port) => [{ name: 'roles::web', default_params: { port } }];
    const stored = applied(NOTHING_STORED, 'one', { nodes: [declared('a')], roles: web(80) });
    expect(reconciled('two', { nodes: [declared('a')], roles: web(81) }, stored).conflicts).toEqual([
      { path: ['nodes', 'a'], message: expect.stringContaining('take_from: one') },
      { path: ['roles', 'roles::web'], message: expect.stringContaining('defined differently by stack "one"') },
    ]);
  });
});

describe('a revert', () => {
  const undo = (steps) => byKind((kind) => steps[kind].map(reversed));

  test('restores every record', () => {
    holdsForApplies(({ before, steps, after }) => {
      expect(afterSteps(after, undo(steps))).toEqual(before);
    });
  });

  test('may not leave a node without its role', () => {
    const { steps } = reconciled('one', { nodes: [declared('a')] }, NOTHING_STORED);
    const later = applied(afterSteps(NOTHING_STORED, steps), 'two', { nodes: [declared('b')] });
    expect(brokenReferences('role', undo(steps), ['roles::web'], [...later.node.values()])).toEqual([
      { path: ['role', 'roles::web'], message: 'is now used by b' },
    ]);
    const deletion = reconciled('one', { nodes: [] }, later).steps;
    expect(brokenReferences('role', undo(deletion), [], [])).toEqual([
      { path: ['role', 'roles::web'], message: 'has since been deleted' },
    ]);
    expect(brokenReferences('role', undo(deletion), ['roles::web'], [])).toEqual([]);
  });
});
