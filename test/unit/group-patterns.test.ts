import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decodeSet } from '../../core/codec/records.ts';
import { formatProblem, Problems } from '../../core/errors/problem.ts';
import { Groups } from '../../core/match/groups.ts';
import { toGroup } from '../../core/model/declarations.ts';
import { checkGroups } from '../../core/validate/groups.ts';
import { holds } from '../support/arbitraries.ts';
import { declared, storedNode } from '../support/records.ts';

function errorsOf(set) {
  const problems = new Problems();
  checkGroups(decodeSet({ nodes: [], ...set }), problems);
  expect(problems.warnings).toEqual([]);
  return problems.errors.map(formatProblem);
}

const errorsOfMatch = (match) => errorsOf({ groups: [{ name: 'g', match }] });

describe('a pattern for a name', () => {
  test.each([
    ['certname', 'db01.example.net, db02.example.net', 'write ["db01.example.net", "db02.example.net"]'],
    ['role', 'roles::web,roles::db', 'write ["roles::web", "roles::db"]'],
    ['environment', 'production staging', 'write ["production", "staging"]'],
    ['stack', '(web|db)', 'write ["web", "db"]'],
    ['certname', '.example.net', 'write "*.example.net"'],
    ['certname', '*.example.net.', 'write "*.example.net"'],
    ['certname', 'db*..example.net', 'write "db*.example.net"'],
    ['certname', '-db*', 'fits no certname'],
    ['certname', 'dö*', 'fits no certname'],
    ['certname', 'db0?.example.net', 'write "db0*.example.net"'],
    ['certname', 'db0[1-2].net', 'write "db0*.net", which fits more names, or list the names'],
    ['certname', '!db*', 'write {not: "db*"}'],
    ['certname', null, 'every node has a certname'],
    ['role', 'roles/web', 'write "roles::web"'],
    ['role', 'roles.web', 'write "roles::web"'],
    ['role', 'roles:web', 'write "roles::web"'],
    ['role', 'roles::', 'fits no role'],
    ['environment', 'feature-*', 'write "feature_*"'],
    ['stack', '_web', 'fits no stack'],
    ['certname', 'db.*', 'write "db*" if .* stands for any text, or "db.**" if the dot is meant'],
    ['certname', '.*.example.net', 'write "*.example.net"'],
    ['certname', 'db.+', 'write "db*"'],
    ['certname', '^db\\d+\\.example\\.net$', 'write "db*.example.net"'],
    ['certname', '/^db[0-9]{2}/', 'write "db*"'],
    ['role', 'roles::.*', 'write "roles::*"'],
    ['stack', 'web.*', 'reads as a regular expression'],
  ])('%s: %j is refused with its remedy', (field, pattern, remedy) => {
    expect(errorsOfMatch({ [field]: pattern })).toEqual([expect.stringContaining(remedy)]);
  });

  test.each([
    ['certname', ['*', '*.*', '*.*.example.net', 'web*.*', 'db.**', 'DB*', '*-1', 'c*', 'a_b']],
    ['role', ['roles:*', '*:web', 'a:*:b', 'a::*:b', '*::*', '*9', 'Roles::Web', null]],
    ['environment', ['feature_*', '*', 9, null]],
    ['stack', ['web-*', '*.eu', 'web.**', null]],
  ])('%s: %j pass', (field, patterns) => {
    expect(errorsOfMatch({ [field]: patterns })).toEqual([]);
  });

  test('passes if it is a role with any parts replaced by *', () => {
    const role = fc.stringMatching(/^[a-z][a-z0-9_]{0,2}(::[a-z][a-z0-9_]{0,2}){0,3}$/);
    holds(role, fc.array(fc.tuple(fc.nat(12), fc.nat(3)), { maxLength: 3 }), (name, cuts) => {
      const pattern = cuts.reduce((text, [at, length]) => `${text.slice(0, at)}*${text.slice(at + length)}`, name);
      expect(errorsOfMatch({ role: pattern })).toEqual([]);
    });
  });

  test('is refused at its own place in the match', () => {
    const match = { not: [{ role: 'a' }, { certname: { not: ['a', 'db.*'] } }] };
    expect(errorsOfMatch(match)).toEqual([expect.stringMatching(/^groups\.g\.match\.not\[1\]\.certname\.not\[1\]: /)]);
  });

  test('is served as before if it is stored already', () => {
    const { groups } = decodeSet({ nodes: [], groups: [{ name: 'g', match: { certname: 'db.*' } }] });
    expect(new Groups(groups.map((group) => toGroup(group))).matching(storedNode({ certname: 'db.net' }))).toHaveLength(
      1,
    );
  });
});

describe('a pattern for a parameter', () => {
  const REGULAR = [
    '^b\\d+$',
    '/x/',
    '/^a/i',
    '(a|b)',
    'a|b',
    '.+',
    'r[0-9]',
    'el[89]',
    'RedHat.*',
    '.*',
    'r\\d',
    'a\\.b',
  ];

  test.each(REGULAR)('%j is refused as a regular expression', (pattern) => {
    expect(errorsOfMatch({ params: { p: pattern } })).toEqual([expect.stringContaining('a regular expression')]);
  });

  test('passes with the ** that the refusal offers', () => {
    const offered = REGULAR.map((p) => JSON.parse(errorsOfMatch({ params: { p } })[0].match(/"[^"]*\*\*"/)[0]));
    expect(errorsOfMatch({ params: { p: offered } })).toEqual([]);
  });

  test.each([
    ...[
      '192.0.2.*',
      '10.*.*.*',
      '9.*',
      '*.*',
      '80,443',
      'ou=hosts,dc=example',
      'a,b**',
      '',
      'Sales | EMEA',
      'C++',
      'Ubuntu (LTS)',
      'why?',
      '[prod]',
    ],
    ...['https://example.net/a?b=c|d&e[0]=1', 'http://[2001:db8::1]/', '[192.0.2.1]:25', '192.0.2.1/24'],
    ...['/', '/srv/', '/srv/www/', '/var/log/*', '/dev/sda', 'C:\\data\\.ssh', 'CORP\\svc', '\\\\files\\d'],
    ...['$5.00', '5$', 'US$', '*/5 * * * *'],
  ])('%j passes', (pattern) => {
    expect(errorsOfMatch({ params: { p: pattern } })).toEqual([]);
  });

  test.each([
    ['b?', 'write "b*"'],
    ['b{1,2}', 'reads as a regular expression'],
    ['b1,b2', 'write ["b1", "b2"]'],
    ['!b1', 'write {not: "b1"}'],
    ['192.0.2.1-192.0.2.20', 'in_subnet'],
    ['192.0.2.x', 'in_subnet'],
  ])('%j is refused with the condition that it stands for', (pattern, remedy) => {
    expect(errorsOfMatch({ params: { p: { not: pattern } } })).toEqual([expect.stringContaining(remedy)]);
  });

  test.each(['192.0.2.0/24', '192.0.2.0/255.255.255.0'])('%j is refused for in_subnet', (network) => {
    expect(errorsOfMatch({ not: { params: { p: [network] } } })).toEqual([
      expect.stringMatching(/match\.not\.params\.p\[0\]: .*write \{in_subnet: "192\.0\.2\.0\/24"\}/),
    ]);
  });

  test('is refused however long and repetitive it is', () => {
    for (const part of ['[', '[1', '[1-1', '/', '\\', '.', '*:', ' ', 'a', '{1', '(']) {
      const pattern = `^${part.repeat(50_000)}!`;
      const match = { certname: pattern, role: pattern.slice(1), params: { p: [pattern, pattern.slice(1)] } };
      expect(errorsOfMatch(match)).not.toEqual([]);
    }
  });
});

describe('a wider admitting group that is first by name', () => {
  const burst = { name: 'burst', match: { certname: 'wrk-*' }, admit: { role: 'worker' } };
  const all = { name: 'all', match: { certname: '*' }, admit: {} };

  test('is refused', () => {
    expect(errorsOf({ groups: [burst, all] })).toEqual([
      expect.stringMatching(
        /^groups\.burst\.admit: group all also admits "wrk-\*".*give group burst a higher priority/,
      ),
    ]);
  });

  test('is found among thousands of groups', () => {
    const others = Array.from({ length: 3000 }, (_, index) => ({
      ...burst,
      name: `a${index}`,
      match: { certname: `pool${index}-*` },
      admit: {},
    }));
    expect(errorsOf({ groups: [...others, burst, all] })).toHaveLength(1);
  });

  test.each([
    ['has another priority', { priority: 1 }],
    ['admits alike', { admit: burst.admit }],
    ['excludes those hosts', { match: { certname: '*', not: { certname: 'wrk-*' } } }],
  ])('passes if it %s', (_, fields) => {
    expect(errorsOf({ groups: [burst, { ...all, ...fields }] })).toEqual([]);
  });
});

describe('a condition on a parameter that only a role or group gives', () => {
  const roles = [{ name: 'roles::web', default_params: { tier: 'gold' } }];
  const site = { name: 'site', match: { certname: '*.syd' }, params: { region: 'syd', dns: ['192.0.2.53'] } };
  const errorsFor = (match, nodes = []) => errorsOf({ roles, nodes, groups: [site, { name: 'g', match }] });

  test.each([
    [{ params: { tier: 'gold' } }, 'match on role: "roles::web"'],
    [{ params: { region: { not: 's*' } } }, 'repeat the match of group site'],
    [{ params: { region: { not: null } } }, 'repeat the match of group site'],
    [{ params: { dns: { in_subnet: '192.0.2.0/24' } } }, 'repeat the match of group site'],
  ])('%j is refused, because it fits that value', (match, remedy) => {
    expect(errorsFor(match)).toEqual([expect.stringContaining(remedy)]);
  });

  test.each([{ params: { tier: 'silver' } }, { params: { region: null } }])('%j passes', (match) => {
    expect(errorsFor(match)).toEqual([]);
  });

  test('passes once a node has the parameter', () => {
    expect(errorsFor({ params: { tier: 'gold' } }, [declared('a', { params: { tier: 'gold' } })])).toEqual([]);
  });

  test('passes in the group that gives it', () => {
    expect(errorsOf({ groups: [{ name: 'g', match: { params: { a: '*' } }, params: { a: 1 } }] })).toEqual([]);
  });
});
