import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodeNode, encodeNode } from '../../core/codec/records.ts';
import { changedRowFields } from '../../core/codec/views.ts';
import { fromWritten, toWritten } from '../../core/codec/written.ts';
import { orderedClasses } from '../../core/model/class-order.ts';
import { differsOnlyInOrder, sameValue } from '../../core/values/compare.ts';
import { objectOf } from '../../core/values/json.ts';
import { inOwnOrder, plainOf } from '../../core/values/value.ts';
import { AS_RUBY, readYaml } from '../../core/values/yaml-reader.ts';
import { yamlValue } from '../../core/values/yaml-writer.ts';
import { holds } from '../support/arbitraries.ts';
import { encDocumentText } from '../support/enc-documents.ts';

function read(yaml) {
  return readYaml(yaml, AS_RUBY)[0];
}

describe('two values', () => {
  test.each([
    ['{a: 1, b: 2}', '{b: 2, a: 1}', true],
    ['[{1: x, 0: y}]', '[{0: y, 1: x}]', true],
    ['{1: x}', '{"1": x}', false],
    ['[1, 2]', '[2, 1]', false],
    ['2', '2.0', false],
    ['0.0', '-0.0', false],
    [':web', 'web', false],
    ['9007199254740993', '9007199254740992', false],
    ['{entries: [[1, x]]}', '{1: x}', false],
  ])('%s and %s differ; only in order: %s', (a, b, onlyInOrder) => {
    expect([sameValue(read(a), read(b)), sameValue(read(b), read(a))]).toEqual([false, false]);
    expect(differsOnlyInOrder(read(a), read(b))).toBe(onlyInOrder);
  });

  test.each([
    ['0x10', '16'],
    ['1.50', '1.5'],
    ['.nan', '.NaN'],
    ['{b: 1, a: 1, b: 2}', '{b: 2, a: 1}'],
  ])('%s and %s are the same', (a, b) => {
    expect(sameValue(read(a), read(b))).toBe(true);
  });
});

test('the plain form of a value is the nearest JSON', () => {
  const value = read('{2: [2.0, .inf, 9007199254740993, !ruby/symbol a], no: ~}');
  expect(plainOf(value)).toEqual({ 2: [2, '.inf', '9007199254740993', 'a'], false: null });
});

describe('the plain JSON and the exact text of a record', () => {
  const NODE = { certname: 'a', role: 'web', environment: 'production' };
  const encoded = (written) => JSON.parse(JSON.stringify(encodeNode(decodeNode(fromWritten(written)))));

  test('give any value back', () => {
    holds(encDocumentText, (text) => {
      const written = { ...NODE, params: { value: read(text) } };
      expect(yamlValue(toWritten(decodeNode(encoded(written))))).toBe(yamlValue(inOwnOrder(written)));
    });
  });

  test('are the same when they are written again', () => {
    holds(encDocumentText, (text) => {
      const record = encoded({ ...NODE, params: { value: read(text) } });
      expect(encoded(record)).toEqual(record);
    });
  });
});

test('objectOf gives what Object.fromEntries gives', () => {
  const key = fc.constantFrom('b', 'a', '', '0', '443', '80', '-1', String(2 ** 30), '__proto__', 'constructor');
  holds(fc.array(fc.tuple(key, fc.jsonValue({ maxDepth: 1 }))), (entries) => {
    expect(Object.entries(objectOf(entries))).toEqual(Object.entries(Object.fromEntries(entries)));
    expect(Object.getPrototypeOf(objectOf(entries))).toBe(Object.prototype);
  });
});

test.each([
  ['role', null, ['role', 'a', 'b']],
  ['role', ['b', 'absent'], ['role', 'b', 'a']],
  ['role', ['b', 'role'], ['b', 'role', 'a']],
  [null, ['b'], ['b', 'a']],
])('the role %j with the stated order %j is served as %j', (role, stated, served) => {
  expect(orderedClasses(role, ['b', 'a'], stated)).toEqual(served);
});

test('a class that moves to the front changes only the role and the order', () => {
  expect(changedRowFields({ role: 'a', classes: { b: {} } }, { role: 'b', classes: { a: {} } })).toEqual([
    { field: 'role', before: 'a', after: 'b' },
    { field: 'class_order', before: ['a', 'b'], after: ['b', 'a'], order_only: true },
  ]);
});
