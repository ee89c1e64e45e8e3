import fc from 'fast-check';
import { expect, test } from 'vitest';
import { decodeNode, decodeSet, encodeNode, encodeSet } from '../../core/codec/records.ts';
import { Problems } from '../../core/errors/problem.ts';
import { checkDeclaredSet } from '../../core/validate/declared-set.ts';
import { checkNode } from '../../core/validate/records.ts';
import { holds } from '../support/arbitraries.ts';

// Few fields, sound and not, so that nodes are often alike or nearly so.
const fields = fc.record({
  role: fc.constantFrom('web', 'db'),
  environment: fc.constant('production'),
  verbatim: fc.constant(true),
  params: fc.constantFrom({ a: 1, b: 2 }, { a: 1, b: 3 }, { facts: 1 }, { password: 'x' }),
  classes: fc.constantFrom({ ntp: { a: 1, b: 2 } }, { ntp: { b: 2, a: 1 } }, { 'no name': {} }),
  exact: fc.constantFrom(undefined, '{params: {b: 2.0, a: 1}}', '{classes: {ntp: {b: 2, a: 1}}}', '['),
});
const someNodes = fc
  .array(fields, { minLength: 30, maxLength: 60 })
  .map((all) => all.map((its, index) => ({ certname: index % 7 ? `n${index}` : `N${index}`, ...its })));

test('nodes that share work get the records and the problems that each gets alone', () => {
  holds(someNodes, (nodes) => {
    const alone = new Problems();
    const reportOf = ({ certname }) => ({ problems: alone, path: ['nodes', certname] });
    const expected = nodes.map((node) => decodeNode(node, reportOf(node)));
    for (const node of expected) checkNode(node, reportOf(node).path, alone);
    const together = new Problems();
    const declared = decodeSet({ nodes }, together);
    expect(JSON.stringify(checkDeclaredSet(declared, together))).toBe(JSON.stringify(alone));
    expect(JSON.stringify(declared.nodes)).toBe(JSON.stringify(expected));
    expect(JSON.stringify(encodeSet(declared).nodes)).toBe(JSON.stringify(expected.map(encodeNode)));
  });
});

test('equal nodes of a request share their values, however deep those of others are', () => {
  const node = (certname, value) =>
    JSON.parse(`{"certname": "${certname}", "exact": "{params: {a: 1.0}}", "params": {"a": 1, "b": ${value}}}`);
  const deep = '['.repeat(100_000) + ']'.repeat(100_000);
  const [a, b, c, d] = decodeSet({ nodes: [node('a', 1), node('b', 1), node('c', deep), node('d', deep)] }).nodes;
  expect([a.params === b.params, c.params === d.params]).toEqual([true, false]);
});
