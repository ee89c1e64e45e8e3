import { describe, expect, test } from 'vitest';
import { declaredAmbiguities } from '../../core/classify/declared.ts';
import { decodeSet } from '../../core/codec/records.ts';
import { formatProblem, Problems } from '../../core/errors/problem.ts';
import { Groups } from '../../core/match/groups.ts';
import { toGroup, toNode } from '../../core/model/declarations.ts';
import { checkGroups } from '../../core/validate/groups.ts';

const NODES = [
  {
    certname: 'db01.example.net',
    role: 'roles::db',
    environment: 'production',
    params: { rack: 'b1', gpu: true, address: '10.1.3.3/24', tags: 'edge, Backup', city: 'Sydney, NSW', row: 'c ' },
  },
  { certname: 'web01.example.net', role: 'roles::web', environment: 'staging', params: { address: '10.1.2.1' } },
  { certname: 'web02.example.net', role: 'roles::web', environment: 'staging', params: { address: '10.2.0.1' } },
  { certname: 'jump', role: 'roles::jump', environment: 'staging' },
];

/** The errors of a group with this match, or else its members. */
function outcomeOf(match, nodes = NODES, roles = undefined) {
  const set = decodeSet({ nodes, roles, groups: [{ name: 'g', match }] });
  const problems = new Problems();
  checkGroups(set, problems);
  const errors = problems.errors.length > 0 ? problems.errors : declaredAmbiguities(set, 'default');
  if (errors.length > 0) return { errors: errors.map(formatProblem) };
  const groups = new Groups(set.groups.map((group) => toGroup(group)));
  return { members: set.nodes.filter((node) => groups.matching(toNode(node))[0]).map(({ certname }) => certname) };
}

describe('an exclusion among the items of a list', () => {
  test.each([
    [{ certname: ['web*', { not: 'web01*' }] }, ['web02.example.net']],
    [{ certname: ['web*', '!web01*'] }, ['web02.example.net']],
    [{ certname: [{ not: 'db01*' }, { not: ['web01*', 'jump'] }] }, ['web02.example.net']],
    [{ certname: { not: ['web*', { not: 'web01*' }] } }, ['db01.example.net', 'web01.example.net', 'jump']],
    [{ role: ['roles::*', '!roles::web', '!roles::db'] }, ['jump']],
    [
      { params: { address: [{ in_subnet: '10.1.0.0/16' }, { not: { in_subnet: '10.1.2.0/24' } }] } },
      ['db01.example.net'],
    ],
  ])('%j is refused, and shown a match that excludes', (match, members) => {
    const { errors } = outcomeOf(match);
    expect(errors).toEqual([expect.stringContaining('a list means any of its items')]);
    expect(outcomeOf(JSON.parse(errors[0].match(/write the match as (.*)$/)[1]))).toEqual({ members });
  });

  test('passes if it is the only item, or narrows its own item', () => {
    expect(outcomeOf({ role: [{ not: 'roles::web' }] }).members).toEqual(['db01.example.net', 'jump']);
    const narrowed = { in_subnet: '10.1.0.0/16', not: { in_subnet: '10.1.2.0/24' } };
    expect(outcomeOf({ params: { address: [narrowed, null] } }).members).toEqual(['db01.example.net', 'jump']);
  });
});

describe('an exclusion that only nearly fits a node', () => {
  test.each([
    [{ params: { rack: { not: 'b1, b2' } } }, '.params.rack: "b1"'],
    [{ params: { rack: { not: 'B*' } } }, '.params.rack: "b1"'],
    [{ params: { gpu: { not: 'True' } } }, '.params.gpu: "true"'],
    [{ params: { address: { not: '10.1.3.3' } } }, '.params.address: "10.1.3.3/24"'],
    [{ params: { tags: { not: 'backup' } } }, '.params.tags: "edge, Backup"'],
    [{ params: { row: { not: 'c' } } }, '.params.row: "c "'],
    [{ certname: { not: ['db01', 'db02'] } }, ': "db01.example.net"'],
    [{ certname: { not: 'db01.example' } }, ': "db01.example.net"'],
    [{ environment: { not: 'Production' } }, '.environment: "production"'],
    [{ not: { role: 'Roles::Db' } }, '.role: "roles::db"'],
    [{ not: { role: 'db', environment: 'production' } }, '.role: "roles::db"'],
  ])('%j is refused, naming the node, its value and the group', (match, value) => {
    expect(outcomeOf(match).errors).toEqual([
      expect.stringContaining(`nodes["db01.example.net"]${value} is not excluded from group g by `),
    ]);
  });

  test.each(['db::replica', 'db::*', 'replica'])('%s for a nested role is refused', (not) => {
    const nodes = [{ ...NODES[0], role: 'roles::db::replica' }];
    expect(outcomeOf({ role: { not } }, nodes).errors).toEqual([expect.stringContaining('"roles::db::replica"')]);
  });

  describe.each([
    ['certname', 'web1', (certname) => ({ certname }), ['web1', 'web1.example.net', 'web10.example.net']],
    ['role', 'db', (role) => ({ role }), ['db', 'roles::db', 'dba', null]],
    ['params', 'dba', (team) => ({ params: { team } }), ['dba', 'ops,dba', 'dba2', null]],
  ])('on %s', (_, pattern, withValue, values) => {
    const nodes = values.map((value, index) => ({ ...NODES[3], certname: `n${index}`, ...withValue(value) }));
    const others = nodes.slice(2).map(({ certname }) => certname);
    const [message] = outcomeOf({ not: withValue(pattern) }, nodes).errors;

    test('is shown how to exclude just that node too', () => {
      const added = JSON.parse(message.match(/put (".*") under not/)[1]);
      expect(outcomeOf({ not: withValue([pattern, added]) }, nodes)).toEqual({ members: others });
    });

    test('is shown how to keep that node in, and all the others', () => {
      const match = JSON.parse(message.match(/as in (.*)$/)[1]);
      expect(outcomeOf(match, nodes)).toEqual({ members: [nodes[1].certname, ...others] });
    });
  });

  test('with a full name for a short one is refused', () => {
    expect(outcomeOf({ certname: { not: 'jump.example.net' } }).errors).toEqual([expect.stringContaining('"jump"')]);
  });

  test.each([
    ['it is marked as meant', { certname: 'db*', params: { rack: { not: 'B1**' } } }, ['db01.example.net']],
    ['another exclusion fits', { certname: 'db*', params: { rack: { not: ['B1', 'b1'] } } }, []],
    ['the node is not in the group anyway', { certname: 'jump', params: { rack: { not: 'B1' } } }, ['jump']],
    ['only a part of each is alike', { certname: 'db*', params: { city: { not: 'Yass, NSW' } } }, ['db01.example.net']],
    ['it is for another domain', { role: 'roles::db', not: { certname: 'db*.example.org' } }, ['db01.example.net']],
    ['it is for a domain', { certname: { not: '*.example.net' } }, ['jump']],
  ])('passes if %s', (_, match, members) => {
    expect(outcomeOf(match)).toEqual({ members });
  });
});

test.each([
  ['enc_role', 'match on role'],
  ['enc_env', 'match on environment'],
])('a condition on %s is refused, unless a node has that parameter itself', (name, remedy) => {
  const match = { params: { [name]: { not: 'x' } } };
  expect(outcomeOf(match).errors).toEqual([expect.stringContaining(remedy)]);
  expect(outcomeOf(match, [{ ...NODES[3], verbatim: true, params: { [name]: 'x' } }])).toEqual({ members: [] });
});

test.each([
  ['Rack', 'write "rack"'],
  ['net.zone', 'does not look inside the map "net"'],
])('a condition on %s, which no node has under that name, is refused', (name, remedy) => {
  const nodes = [{ ...NODES[3], params: { rack: 'b1', net: { zone: 'dmz' } } }];
  expect(outcomeOf({ params: { [name]: { not: 'x' } } }, nodes).errors).toEqual([expect.stringContaining(remedy)]);
});

describe("a condition that fits a role's default, which another node has itself,", () => {
  const roles = [{ name: 'roles::db', default_params: { pci: true } }];
  const [db, web] = [NODES[0], { ...NODES[1], params: { pci: true } }];

  test.each([{ params: { pci: true } }, { not: { params: { pci: true } } }])('is refused: %j', (match) => {
    expect(outcomeOf(match, [db, web], roles).errors).toEqual([expect.stringContaining('that role roles::db gives')]);
  });

  test('passes if the default would move no node', () => {
    const members = ['web01.example.net'];
    expect(outcomeOf({ role: 'roles::web', params: { pci: true } }, [db, web], roles)).toEqual({ members });
    expect(outcomeOf({ params: { pci: true } }, [{ ...db, params: { pci: false } }, web], roles)).toEqual({ members });
  });
});
