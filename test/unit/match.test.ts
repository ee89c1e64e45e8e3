import { BlockList, isIP } from 'node:net';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodeGroup } from '../../core/codec/records.ts';
import { formatProblem, Problems } from '../../core/errors/problem.ts';
import { addressBits, subnetBits } from '../../core/match/addresses.ts';
import { Groups, isCatchAll, mayMatchAdmitted, ruleOf, staysWithin } from '../../core/match/groups.ts';
import { reasonsFor } from '../../core/match/reasons.ts';
import { holds as ruleHolds } from '../../core/match/rule.ts';
import { Subject } from '../../core/match/subject.ts';
import { toGroup } from '../../core/model/declarations.ts';
import { checkGroups } from '../../core/validate/groups.ts';
import { holds } from '../support/arbitraries.ts';
import { addressLike, anyMatch, anySubject } from '../support/matches.ts';
import { storedNode } from '../support/records.ts';

const NODE = {
  certname: 'web1.syd1.example.net',
  role: 'roles::web',
  environment: 'production',
  params: { os: '9', cores: 8, gpu: true, tags: ['a', 'b'], v4: '198.18.30.5/24', v6: '2001:DB8:30::5', map: { a: 1 } },
};

const group = (match, more) => toGroup(decodeGroup({ name: 'g', match, ...more }));
const matches = (match, node = NODE) =>
  ruleHolds(ruleOf(group(match)), new Subject(storedNode({ ...node, stack: 'web' })));

function problemsOf(...groups) {
  const problems = new Problems();
  checkGroups({ nodes: [], groups: groups.map((fields) => decodeGroup({ name: 'g', ...fields })) }, problems);
  return [...problems.errors, ...problems.warnings].map(formatProblem);
}

describe('a match', () => {
  test.each([
    [{ certname: '*' }, true],
    [{ certname: 'WEB*.SYD1.*' }, true],
    [{ certname: 'web1' }, false],
    [{ certname: ['db*', 'web*'], role: 'roles::*', environment: 'production', stack: 'web' }, true],
    [{ certname: 'web*', stack: 'db' }, false],
    [{ certname: [] }, false],
    [{ role: { not: ['roles::db', 'roles::dns'] } }, true],
    [{ role: null }, false],
    [{ not: { role: 'roles::web', stack: 'db' } }, true],
    [{ not: [{ stack: 'db' }, { role: 'roles::web' }] }, false],
    [{ params: { os: 9, cores: '8', gpu: 'true' } }, true],
    [{ params: { tags: 'b' } }, true],
    [{ params: { tags: { not: 'b' } } }, false],
    [{ params: { absent: '*' } }, false],
    [{ params: { absent: null, constructor: null, map: null } }, true],
    [{ params: { absent: { not: 'x' } } }, true],
    [{ params: { v4: { in_subnet: '198.18.30.0/24' }, v6: { in_subnet: ['10.0.0.0/8', '2001:db8:30::/48'] } } }, true],
    [{ params: { v4: { in_subnet: '198.18.0.0/16', not: { in_subnet: '198.18.30.4/31' } } } }, false],
    [{ params: { v4: { in_subnet: '::/0' } } }, false],
    [{ params: { os: { in_subnet: '0.0.0.0/0' } } }, false],
  ])('%j holds: %s', (match, expected) => {
    expect(matches(match)).toBe(expected);
  });

  test('finds no role or environment on a node without them', () => {
    const bare = { certname: 'a', role: '', environment: 'testing', verbatim: true, no_environment: true };
    expect(
      [{ role: null, environment: null }, { role: '*' }, { environment: 'testing' }].map((its) => matches(its, bare)),
    ).toEqual([true, false, false]);
  });

  test('is found through the index whenever it holds', () => {
    holds(fc.array(anyMatch, { maxLength: 6 }), anySubject, (all, fields) => {
      const groups = new Groups(all.map((match, index) => group(match, { name: `g${index}` })));
      const node = storedNode(fields);
      expect(groups.matching(node)).toEqual(groups.all.filter((its) => ruleHolds(ruleOf(its), new Subject(node))));
    });
  });

  test('says why it holds', () => {
    const match = {
      role: 'roles::web',
      params: { v4: { in_subnet: '198.18.30.0/24' }, rack: null },
      not: { stack: 'db' },
    };
    expect(reasonsFor(match, new Subject(storedNode(NODE)))).toEqual([
      'it does not fit {"stack": "db"}',
      'it has no params.rack',
      'params.v4 is "198.18.30.5/24", which fits {"in_subnet": "198.18.30.0/24"}',
      'role is roles::web',
    ]);
  });

  test('stays within a stack only if it names that stack and no other', () => {
    const stays = (match, more) => staysWithin(group(match, more), 'web');
    expect(stays({ stack: 'web', role: 'x' })).toBe(true);
    for (const stack of [['web', 'db'], ['web', null], 'web*', { not: 'db' }]) expect(stays({ stack })).toBe(false);
    expect(stays({ stack: 'web', certname: '*' }, { admit: {} })).toBe(false);
  });

  test('stays within a pattern of stacks only if every name that it fits does', () => {
    const stays = (stack) => staysWithin(group({ stack }), 'vm-*');
    expect(['vm-a', 'vm-*', ['vm-a*', 'vm-b'], 'vm*', '*-a'].map(stays)).toEqual([true, true, true, false, false]);
  });

  test.each([
    [{ certname: 'db*' }, true],
    [{ not: { certname: '*' }, stack: 'shared' }, true],
    [{ role: 'roles::worker', params: { rack: null } }, true],
    [{ certname: '*', stack: 'web' }, false],
    [{ not: [{ certname: 'a' }, { role: 'roles::*' }] }, false],
    [{ params: { rack: '*' } }, false],
  ])('of %j may hold for an admitted host: %s', (match, may) => {
    const admitting = { ...group({ certname: 'wrk-*' }, { admit: { role: 'roles::worker' } }), stack: 'shared' };
    expect(mayMatchAdmitted(group(match), admitting)).toBe(may);
  });

  test('is a catch-all if its pattern says nothing of a name', () => {
    expect(['*', '*.*', ['a', '**'], '*.net'].map((certname) => isCatchAll(group({ certname })))).toEqual([
      true,
      true,
      true,
      false,
    ]);
  });
});

describe('addresses', () => {
  test('are those that Node.js takes', () => {
    holds(addressLike, (text) => {
      expect(addressBits(text) !== undefined).toBe(isIP(text) > 0);
    });
  });

  test('lie in the subnets in which Node.js finds them', () => {
    const pairs = (family, address, width) =>
      fc.tuple(fc.constant(family), address, address, fc.oneof(fc.nat(4), fc.nat(width)), fc.boolean());
    holds(
      fc.oneof(pairs('ipv4', fc.ipV4(), 32), pairs('ipv6', fc.ipV6(), 128)),
      ([family, network, other, prefix, same]) => {
        const [subnets, address] = [new BlockList(), same ? network : other];
        subnets.addSubnet(network, prefix, family);
        expect(addressBits(address).startsWith(subnetBits(`${network}/${prefix}`))).toBe(
          subnets.check(address, family),
        );
      },
    );
  });
});

describe('a group is refused', () => {
  test.each([
    [{ match: {} }, 'match: needs a map with a condition; to match every node, write certname: "*"'],
    [{ match: { not: { fact: {} } } }, 'match.not.fact: unknown field'],
    [{ match: { params: { os: { family: 'x' } } } }, 'match.params.os.family: unknown condition'],
    [{ match: { certname: { in_subnet: '10.0.0.0/8' } } }, 'match.certname.in_subnet: unknown condition'],
    [
      { match: { params: { a: { in_subnet: ['10.0.0.0/8', '10.0.0.0'] } } } },
      'in_subnet[1]: "10.0.0.0" is not a subnet',
    ],
    [{ match: { params: { a: { in_subnet: '10.0.0.0/33' } } } }, 'is not a subnet'],
    [{ match: { certname: '^web\\d+$' } }, 'fits no certname; only * is special'],
    [{ match: { role: '' } }, 'fits no role'],
    [{ match: { certname: Array.from({ length: 1001 }, String) } }, 'the limit is 1000'],
    [{ match: { certname: 'a\0' } }, 'U+0000'],
    [{ match: { role: 'x' }, admit: {} }, 'admit: needs a pattern under match.certname'],
    [{ match: { certname: { not: 'a' } }, admit: {} }, 'admit: needs a pattern under match.certname'],
    [
      { match: { certname: '*', params: { rack: 'a' } }, admit: {} },
      'would admit no host, because of the condition on params.rack',
    ],
    [{ match: { certname: '*', role: 'a' }, admit: { role: 'b' } }, 'would admit no host'],
    [{ match: { certname: '*' }, admit: { role: '' } }, 'admit.role: the class name is empty'],
    [{ match: { certname: '*' }, params: { facts: 1 } }, 'Puppet reserves $facts'],
    [{ match: { certname: '*' }, classes: { 'a b': {} } }, 'is not a valid class name'],
    [{ name: 'a b', match: { certname: '*' } }, 'is not a valid group name'],
  ])('%#: with a message that names the place', (fields, message) => {
    expect(problemsOf(fields)).toEqual([expect.stringContaining(message)]);
  });
});
