import { describe, expect, test } from 'vitest';
import { decodeSet } from '../../core/codec/records.ts';
import { mismatches } from '../../core/plan/verify.ts';
import { declared } from '../support/records.ts';

const ROLE = { name: 'roles::web', classes: { base: {} }, default_params: { port: 80 } };
const GROUP = { name: 'all', match: { certname: '*' }, params: { region: 'syd1' } };
const NODE = declared('a', { classes: { ntp: {}, ssh: {} }, params: { x: 2, y: 1 }, verbatim: true });
const SET = { roles: [ROLE], groups: [GROUP], nodes: [NODE] };

function mismatchesWith(served) {
  return mismatches(decodeSet(SET), decodeSet({ ...SET, ...served }));
}

describe('the check after a commit', () => {
  test('accepts what was declared', () => {
    expect(mismatchesWith({})).toEqual([]);
  });

  test.each([
    [{ class_order: ['ssh'] }, 'classes and role'],
    [{ environment: 'staging' }, 'environment'],
    [{ exact: '{params: {x: 2.0}}' }, 'parameters'],
    [{ exact: '{params: {y: 1, x: 2}}' }, 'parameters'],
  ])('finds a node that is served with %j', (fields, parts) => {
    expect(mismatchesWith({ nodes: [{ ...NODE, ...fields }] })).toEqual([`a is served with other ${parts}`]);
  });

  test.each([
    [{ nodes: [] }, 'a is not served'],
    [{ nodes: [NODE, declared('b')] }, 'b is still served'],
    [{ roles: [{ ...ROLE, default_params: {} }] }, 'a is served with other parameters'],
    [{ groups: [{ ...GROUP, priority: 1 }] }, 'group all is not served as declared'],
  ])('finds a replica that has %j', (served, message) => {
    expect(mismatchesWith(served)).toEqual([message]);
  });
});
