import { createHash } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { classify } from '../../core/classify/classification.ts';
import { encDocument } from '../../core/classify/enc-document.ts';
import { Layering } from '../../core/classify/layering.ts';
import { onlyNamed } from '../../core/model/declarations.ts';
import { bindingOf, NOTHING_SHOWN, refuseUnplanned } from '../../core/plan/binding.ts';
import { withoutOverride } from '../../core/plan/effect.ts';
import { HostTimeline } from '../../core/plan/host-timeline.ts';
import { afterCommit, afterConfirmation, afterReport, markOf, NO_REPORTS, saysBehind } from '../../core/plan/marks.ts';
import { impactOn } from '../support/answers.ts';
import { holds, someDeliveredNodes, someEnvironment } from '../support/arbitraries.ts';
import {
  afterSteps,
  applied,
  declared,
  effectOfSteps,
  NOTHING_STORED,
  reconciled,
  someDesiredSet,
  someStack,
  someStored,
  storedNode,
  withOverride,
} from '../support/records.ts';

const HOSTS = ['a', 'b', 'c', 'd'];

/** Sets whose nodes use every field, and of whose groups one may admit hosts. */
const someRichSet = fc
  .tuple(
    someDesiredSet,
    someDeliveredNodes,
    fc.option(fc.constantFrom({ role: 'roles::web' }, { environment: 'staging' })),
  )
  .map(([set, nodes, admit]) => ({
    ...set,
    nodes,
    groups: [...(set.groups ?? []), ...(admit ? [{ name: 'burst', match: { certname: ['c', 'd'] }, admit }] : [])],
  }));

function documentsOf(stored, certname, adjust = (node) => node) {
  const layering = new Layering(stored.role, stored.group.values());
  const node = stored.node.get(certname) ?? layering.admitted(certname);
  const answer = node && classify(adjust(node), layering.below(node));
  return answer && ['final', 'finalMap', 'wire'].map((form) => encDocument(answer, form));
}

function writeOf(stored, stack, desired) {
  const { steps, conflicts } = reconciled(stack, desired, stored);
  fc.pre(conflicts.length === 0);
  const admitted = HOSTS.filter((certname) => !stored.node.has(certname));
  const digest = (text) => createHash('sha256').update(text).digest('hex');
  return { steps, effect: effectOfSteps(stored, steps, admitted), digest, after: afterSteps(stored, steps) };
}

function impactByDocuments(before, after, certname) {
  if (before.node.has(certname) && !after.node.has(certname)) return 'deleted';
  const [now, later] = [undefined, withoutOverride].map((adjust) =>
    impactOn(documentsOf(before, certname, adjust), documentsOf(after, certname, adjust)),
  );
  return later === 'reclassified' ? later : now;
}

describe('the effect of a write', () => {
  test('gives each host, listed or admitted, the impact that its documents show', () => {
    const seen = new Set();
    holds(someStored, someStack, someRichSet, someRichSet, someEnvironment, (start, stack, first, second, held) => {
      const before = withOverride(applied(start, stack, first), 'b', held);
      // Half of the second set is as the first had it, or nearly every host would be reclassified.
      const nodes = first.nodes.map((node, index) => ({ ...node, params: second.nodes[index]?.params ?? node.params }));
      for (const desired of [second, { ...first, nodes }, { ...second, nodes: first.nodes }]) {
        const { effect, after } = writeOf(before, stack, desired);
        for (const certname of HOSTS) {
          const impact = effect.hosts.find((host) => host.certname === certname)?.impact ?? 'unchanged';
          expect([certname, impact]).toEqual([certname, impactByDocuments(before, after, certname)]);
          seen.add(impact);
        }
      }
    });
    expect(seen.size).toBe(6);
  });
});

describe('the binding of a plan', () => {
  test('is the same whether or not a node is overridden', () => {
    holds(someStored, someStack, someDesiredSet, someEnvironment, (stored, stack, desired, environment) => {
      const overridden = withOverride(stored, 'b', environment);
      expect(bindingOf(writeOf(overridden, stack, desired))).toBe(bindingOf(writeOf(stored, stack, desired)));
    });
  });

  test('changes when another stack changes whom a write deletes or reclassifies, or what a new node gets', () => {
    holds(someStored, someDesiredSet, someDesiredSet, (stored, elsewhere, desired) => {
      const [planned, actual] = [stored, applied(stored, 'two', elsewhere)].map((before) => {
        const write = writeOf(before, 'one', desired);
        const seen = HOSTS.map((certname) => {
          const impact = impactByDocuments(before, write.after, certname);
          return impact === 'added' ? documentsOf(write.after, certname) : impact;
        });
        return { seen, binding: bindingOf(write) };
      });
      if (!isDeepStrictEqual(planned.seen, actual.seen)) expect(actual.binding).not.toBe(planned.binding);
    });
  });

  describe('beside a group that a node joins', () => {
    const edge = (fields) => ({
      nodes: [],
      groups: [{ name: 'edge', match: { params: { zone: 'edge' } }, ...fields }],
    });
    const inZone = (zone, more) => ({ nodes: [declared('vm', { params: { zone, ...more } })] });
    const start = applied(NOTHING_STORED, 'vm', inZone('core', { own: 1 }));
    const moveAfter = (shared) => writeOf(applied(start, 'shared', shared), 'vm', inZone('edge', { own: 1 }));
    const planned = moveAfter({ nodes: [] });

    test.each([
      ['a class', { classes: { waf: {} } }, 'all', /out of date.*reclassify 1 host: vm/],
      ['a value', { params: { proxy: 'p' } }, 'all', /out of date/],
      ['a class', { classes: { waf: {} } }, 'names', /reclassify 1 host: vm\. The plan could not show/],
    ])('refuses %s that the plan did not show', (_what, fields, coverage, message) => {
      expect(() => refuseUnplanned(moveAfter(edge(fields)), bindingOf(planned, coverage))).toThrow(message);
    });

    test('lets through a value that the node overrides', () => {
      expect(() => refuseUnplanned(moveAfter(edge({ params: { own: 2 } })), bindingOf(planned))).not.toThrow();
    });

    test('lets through any value if the plan could not show values', () => {
      for (const binding of [bindingOf(planned, 'names'), NOTHING_SHOWN])
        expect(() => refuseUnplanned(moveAfter(edge({ params: { proxy: 'p' } })), binding)).not.toThrow();
    });
  });

  test('differs for another value of a class parameter', () => {
    const withPort = (port) => ({ nodes: [declared('a', { classes: { web: { port } } })] });
    for (const stored of [NOTHING_STORED, applied(NOTHING_STORED, 'one', withPort(80))])
      expect(bindingOf(writeOf(stored, 'one', withPort(81)))).not.toBe(bindingOf(writeOf(stored, 'one', withPort(82))));
  });

  test('covers an admitted host that loses a parameter, and not one that only gets other values', () => {
    const burst = (params) => ({
      nodes: [],
      groups: [{ name: 'burst', match: { certname: 'c*' }, admit: {}, params }],
    });
    const stored = applied(NOTHING_STORED, 'one', burst({ pool: 'a' }));
    const staysWhenItAsks = (params) => {
      const write = writeOf(stored, 'one', burst(params));
      return bindingOf(write) === bindingOf({ ...write, effect: effectOfSteps(stored, write.steps) });
    };
    expect([staysWhenItAsks({}), staysWhenItAsks({ pool: 'b' })]).toEqual([false, true]);
  });

  test('lets an admitted host be listed only if the plan had its name', () => {
    const burst = { name: 'burst', match: { certname: 'c*' }, admit: { role: 'roles::db', environment: 'production' } };
    const stored = applied(NOTHING_STORED, 'shared', { nodes: [], groups: [burst] });
    const listing = writeOf(stored, 'vm', { nodes: [declared('c')] });
    const beforeItAsked = { ...listing, effect: effectOfSteps(stored, listing.steps) };
    for (const coverage of ['all', 'names']) refuseUnplanned(listing, bindingOf(beforeItAsked, coverage));
    expect(() => refuseUnplanned(listing, bindingOf(beforeItAsked, 'part'))).toThrow('reclassify 1 host: c');
  });
});

describe('the timeline of a host', () => {
  test('has the change of a role that started the sending of its class parameters before schema 8', () => {
    const timeline = new HostTimeline('a');
    const role = (classes) => ({
      kind: 'role',
      name: 'roles::web',
      isOfEarlierSchema: true,
      record: { ...onlyNamed('roles::web'), classes },
    });
    const record = storedNode({ classes: { ntp: { server: 'own' } } });
    timeline.advance([role({}), { kind: 'node', name: 'a', isOfEarlierSchema: true, record }]);
    const change = timeline.advance([role({ ntp: { server: 'shared' } })]);
    expect(change).toMatchObject({ impact: 'reclassified', through: ['role roles::web'] });
    expect(change.fields).toContainEqual({ field: 'classes.ntp.server', after: 'own' });
    expect(timeline.advance([role({ ntp: { server: 'other' } })])).toBeUndefined();
  });
});

describe('the reports of states', () => {
  const [first, second, third] = ['1', '2', '3'].map((time) => markOf(time, 'web'));
  const confirmed = (reports, mark) => afterConfirmation(afterCommit(reports), mark, mark);
  const afterTwoCommits = confirmed(afterReport(NO_REPORTS, first, first), second);
  const afterCopy = afterReport(afterTwoCommits, first, second);

  test.each([
    ['has the latest mark', afterReport(afterCopy, second, second), false],
    ['is ahead of a restored database', afterReport(afterTwoCommits, third, second), false],
    ['has an older mark', afterCopy, true],
    ['has no commit left to report, while another has committed since,', afterTwoCommits, true],
    ['has no commit left to report, after its own report,', afterReport(afterTwoCommits, second, second), false],
    ['never got the reply to its commit', afterCommit(afterReport(afterTwoCommits, second, second)), false],
    ['has been taken over from by a copy', afterReport(confirmed(afterCopy, third), second, third), true],
    ['never reports before its commit', afterReport(confirmed(NO_REPORTS, second), first, second), false],
  ])('say whether a state that %s is behind', (_what, reports, isBehind) => {
    expect(saysBehind(reports)).toBe(isBehind);
  });
});
