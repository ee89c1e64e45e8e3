import { describe, expect, test } from 'vitest';
import { LATE } from '../../core/model/tagged.ts';
import { mayChange } from '../../core/plan/holder.ts';
import { fillOutline, NOT_KNOWN_YET } from '../../core/plan/outline.ts';
import { reviewLines } from '../../core/plan/review.ts';
import { SensitiveFields } from '../../core/plan/sensitive.ts';
import { applied, declared, NOTHING_STORED } from '../support/records.ts';

function update(name, field, before, after) {
  return {
    kind: 'node',
    name,
    action: 'update',
    impact: field === 'role' ? 'reclassified' : 'changed',
    fields: [{ field, before, after }],
  };
}

function times(count, make) {
  return Array.from({ length: count }, (_, index) => make(`n${index}`, index));
}

function linesOf(changes) {
  return reviewLines(changes, changes.length);
}

describe('the lines that a reviewer reads', () => {
  test('group an equal change from three nodes on', () => {
    const ntp = (name) => update(name, 'params.ntp', 't1', 't2');
    expect(linesOf(times(2, ntp))).toEqual(['~ node n0: params.ntp: t1 -> t2', '~ node n1: params.ntp: t1 -> t2']);
    expect(linesOf(times(3, ntp))).toEqual(['~ 3 nodes: params.ntp: t1 -> t2', '    n0, n1, n2']);
  });

  test('keep apart values that differ only after the cut', () => {
    const lines = linesOf(times(3, (name, index) => update(name, 'params.key', 'a', `${'x'.repeat(200)}${index}`)));
    expect(lines.map((line) => line.slice(0, 9))).toEqual(['~ node n0', '~ node n1', '~ node n2']);
  });

  test('name every node that is deleted or changes its role, however many there are', () => {
    const text = linesOf([
      ...times(1000, (name) => ({
        kind: 'node',
        name: `gone-${name}`,
        action: 'delete',
        impact: 'deleted',
        fields: [],
      })),
      ...times(1000, (name, index) => update(`moved-${name}`, 'role', 'roles::web', `roles::r${index % 600}`)),
      ...times(1000, (name, index) => update(name, 'params.id', 0, index + 1)),
    ]).join('\n');
    expect([text.match(/gone-/g).length, text.match(/moved-/g).length]).toEqual([1000, 1000]);
    expect(text).toMatch(/and 800 more lines\. None is a deletion[^\n]*$/);
  });
});

describe('sensitive fields', () => {
  test("cover a role's default, the parameter that it becomes, and nothing that only starts alike", () => {
    const sensitive = new SensitiveFields(['default_params.pw', 'classes.0']);
    const fields = ['params.pw', 'own params.pw', 'classes.mysql.root', 'params.pwd'];
    expect(fields.map((field) => sensitive.has(field))).toEqual([true, true, true, false]);
  });

  test('hide a name wherever it stands', () => {
    const text = new SensitiveFields(['certname'], ['db.net']).inText('nodes["db.net"]: db.net, not adb.net.');
    expect(text).toBe('nodes["(sensitive value)"]: (sensitive value), not adb.net.');
  });
});

describe('an outline', () => {
  const stored = applied(NOTHING_STORED, 'vms', { nodes: [declared('a.net', { params: { address: '10.0.0.1' } })] });

  test('takes a late value to stay as it is stored', () => {
    const nodes = [declared('a.net', { params: { address: LATE, added: LATE, rack: 'b2' } })];
    expect(fillOutline('vms', { nodes }, stored).sections.nodes[0].params).toEqual({
      address: '10.0.0.1',
      added: NOT_KNOWN_YET,
      rack: 'b2',
    });
  });

  test('deletes no node while a late name may turn out to be its name', () => {
    const outline = fillOutline('vms', { nodes: [declared(LATE)] }, stored);
    expect(outline).toMatchObject({ leftOut: 1, sections: { nodes: [{ certname: 'a.net' }] } });
  });
});

test.each([
  ['its holder', { id: 'a' }, 'a', true],
  ['a copy of its holder that has fallen behind', { id: 'a', isBehind: true }, 'a', false],
  ['another state', { id: 'b' }, 'a', false],
  ['a new state, if none holds it', { id: 'b' }, undefined, false],
  ['a state of version 1, if none holds it', { id: 'released-b' }, undefined, true],
  ['a state of version 1, if another holds it', { id: 'released-b' }, 'a', false],
])('whether a stack may be changed by %s', (_who, state, holder, may) => {
  expect(mayChange(state, holder)).toBe(may);
});
