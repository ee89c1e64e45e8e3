import { describe, expect, test } from 'vitest';
import { decodeSet } from '../../core/codec/records.ts';
import { nearKnownName, nearNamesOf } from '../../core/validate/near-names.ts';
import { declared } from '../support/records.ts';

test.each([
  ['role', 'roles::wbe', 'roles::web', true],
  ['role', 'roles::webb', 'roles::web', true],
  ['role', 'role::web', 'roles::web', true],
  ['role', 'roles::bd', 'roles::db', true],
  ['role', 'Roles::Web', 'roles::web', true],
  ['role', 'roles::lb', 'roles::db', false],
  ['role', 'roles::web2', 'roles::web', false],
  ['role', 'roles::el9::web', 'roles::el8::web', false],
  ['environment', 'prodution', 'production', true],
  ['environment', 'pr0duction', 'production', true],
  ['environment', 'Staging', 'staging', true],
  ['environment', 'team_a', 'team_b', false],
  ['environment', 'production', 'prodution', false],
])('whether the new %s %s is taken for a slip for %s', (kind, name, known, isSlip) => {
  expect(nearKnownName(kind, name, [known])).toBe(isSlip ? known : undefined);
});

describe('the new roles of a set', () => {
  const withRoles = (roles, more) =>
    decodeSet({ nodes: roles.map((role, index) => declared(`n${index}`, { role })), ...more });
  const placesOf = (set, stored = []) => nearNamesOf(set, 'role', stored).map(({ path }) => path.join('.'));

  test('are compared with each other, and the one that is used less is the slip', () => {
    expect(placesOf(withRoles(['roles::wbe', 'roles::web', 'roles::web']))).toEqual(['nodes.n0.role']);
  });

  test('include those of admitted hosts', () => {
    const groups = [{ name: 'burst', match: { certname: 'w*' }, admit: { role: 'roles::wbe' } }];
    expect(placesOf(withRoles([], { groups }), ['roles::web'])).toEqual(['groups.burst.admit.role']);
  });

  test('are meant if they are listed or stored', () => {
    expect(placesOf(withRoles(['roles::wbe'], { roles: [{ name: 'roles::wbe' }] }), ['roles::web'])).toEqual([]);
    expect(placesOf(withRoles(['roles::wbe']), ['roles::web', 'roles::wbe'])).toEqual([]);
  });
});
