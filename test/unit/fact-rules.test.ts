import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { classify } from '../../core/classify/classification.ts';
import { encDocument } from '../../core/classify/enc-document.ts';
import { Layering } from '../../core/classify/layering.ts';
import { ruleTies } from '../../core/classify/rule-ties.ts';
import { decodeGroup } from '../../core/codec/records.ts';
import { formatProblem, Problems } from '../../core/errors/problem.ts';
import { Groups, ruleOf } from '../../core/match/groups.ts';
import { mergedFacts, seenAt } from '../../core/match/known-facts.ts';
import { overlap } from '../../core/match/overlap.ts';
import { parseRegex } from '../../core/match/regex.ts';
import { holds, truthOf } from '../../core/match/rule.ts';
import { Subject } from '../../core/match/subject.ts';
import { NO_VALUES, toGroup, toNode } from '../../core/model/declarations.ts';
import { checkGroup } from '../../core/validate/groups.ts';

const NODE = toNode({ ...NO_VALUES, certname: 'Web01.example.net', role: 'roles::web', environment: 'production' });
const group = (match, more) => toGroup(decodeGroup({ name: 'g', match, ...more }));
const truth = (match, facts) => truthOf(ruleOf(group(match)), new Subject(NODE, facts));
const fits = (condition, value) => truth({ facts: { x: condition } }, { 'facts.x': value });

function problemsOf(match, more) {
  const problems = new Problems();
  checkGroup(decodeGroup({ name: 'g', match, ...more }), [], problems);
  return problems.errors.map(formatProblem).join('\n');
}

describe('a condition on a fact', () => {
  test.each([
    [{ above: '8.9' }, '8.10', true],
    [{ below: '8.9' }, '8.10', false],
    [{ at_least: 9 }, '10', true],
    [{ at_least: 9 }, '9.0', true],
    [{ above: 9 }, '9.0', false],
    [{ at_most: 8 }, '8.1', false],
    [{ at_least: '22.04', below: '24.04' }, '22.10', true],
    [{ at_least: '5.14' }, '5.14.0-362.el9.x86_64', true],
    [{ at_least: 2012 }, '2012 R2', true],
    [{ above: '0.25' }, 0.5, true],
    [{ below: 0 }, -3, true],
    [{ above: '9007199254740992' }, '9007199254740993', true],
    [{ at_least: 8 }, '512.00 MiB', false],
    [{ below: 8 }, 'bookworm/sid', false],
    [{ below: 8 }, null, false],
    [{ below: 8 }, true, false],
    [{ at_least: 9 }, [1, 9], true],
    [9, '9', true],
    [9, '9.0', true],
    [9, '9.1', false],
    ['redhat', 'RedHat', false],
    [true, true, true],
    [{ regex: '^lb\\d+$' }, 'lb12', true],
    [{ regex: '^lb\\d+$' }, 'x\nlb12', false],
    [{ regex: 'b1' }, 'lb12', true],
    [{ in_subnet: '192.0.2.0/24' }, '192.0.2.7', true],
    [null, null, true],
    [null, [], true],
    [{ not: null }, {}, true],
    ['*', {}, false],
  ])('%j on %j is %s', (condition, value, expected) => {
    expect(fits(condition, value)).toBe(expected);
  });

  test('is neither true nor false while the fact is not known', () => {
    expect([{ facts: { x: null } }, { not: { facts: { x: 1 } } }].map((match) => truth(match, {}))).toEqual([
      undefined,
      undefined,
    ]);
  });

  test('needs no fact where the rest of the match decides', () => {
    const unknown = { facts: { x: 1 } };
    expect([truth({ role: 'roles::db', ...unknown }), truth({ any: [unknown, { role: 'roles::web' }] })]).toEqual([
      false,
      true,
    ]);
  });

  test('takes the names in trusted data from the certname', () => {
    expect(truth({ trusted: { certname: { regex: '^web\\d+\\.' }, hostname: 'WEB01', domain: 'example.net' } })).toBe(
      true,
    );
  });

  test('reads all spellings of a path as one field', () => {
    const match = { facts: { '\'a\'."b.c".0': 1, "a . 'b.c' .+0": 1 } };
    expect(new Groups([group(match)]).sentFields).toEqual(['facts.a."b.c".0']);
  });

  test('ends on a text that a backtracking engine would never finish', () => {
    expect(fits({ regex: '^(a+)+$' }, `${'a'.repeat(10_000)}!`)).toBe(false);
  });
});

test.each([
  [{ facts: { 'trusted.extensions.pp_role': 'web' } }, 'write "extensions.pp_role" under trusted'],
  [{ facts: { 'facts.os.family': 'a' } }, 'without facts'],
  [{ facts: { "$facts['os']": 'a' } }, 'is not a dotted path'],
  [{ facts: { 'os..family': 'a' } }, 'is not a dotted path'],
  [{ facts: { os: { family: 'RedHat' } } }, 'write the path as "os.family"'],
  [{ facts: { x: 8.1 } }, 'put this number in quotes'],
  [{ facts: { x: { at_least: 8.1 } } }, 'put this number in quotes'],
  [{ facts: { x: { at_least: 'nine' } } }, 'needs a number'],
  [{ facts: { x: '>= 9' } }, 'write {at_least: "9"}'],
  [{ facts: { x: '^el[89]$' } }, '{regex: ...}'],
  [{ facts: { x: { regex: '(a)\\1' } } }, 'no backreferences'],
  [{ facts: { x: { regex: 'a(?=b)' } } }, 'no lookaround'],
  [{ facts: { x: { regex: '(a{30}){30}b{500}' } } }, 'unfolds'],
  [{ facts: { x: { regex: '/^web/i' } } }, '"(?i)^web"'],
  [{ facts: { x: ['a*', { not: 'ab' }] } }, 'an exclusion among them'],
  [{ trusted: { pp_role: 'web' } }, 'extensions.NAME'],
  [{ trusted: { 'extensions.pp_rol': 'web' } }, 'Puppet has no extension'],
  [{ trusted: { 'extensions.1.3.6.1.4.1.34380.1.2.7': 'a' } }, 'an OID needs quotes'],
  [{ trusted: { 'extensions."1.3.6.1.4.1.34380.1.1.13"': 'a' } }, 'write extensions.pp_role'],
  [{ certname: { regex: '^web' } }, 'trusted: {certname: {regex'],
  [{ params: { x: { at_least: 9 } } }, 'unknown condition'],
  [{ any: { role: 'a' } }, 'needs a list of matches'],
  [{ any: [] }, 'needs a list of matches'],
])('the match %j is refused', (match, remedy) => {
  expect(problemsOf(match)).toContain(remedy);
});

describe('a rule that reads a fact', () => {
  const FACT = { facts: { role: 'web' } };
  const EXTENSION = { trusted: { 'extensions.pp_role': 'web' } };
  const gives = (match) => [
    !problemsOf(match, { admit: { role: 'roles::web', environment: 'production' } }),
    !problemsOf(match, { classes: { db: { login: [{ password: 'ENC[PKCS7,abcd]' }] } } }),
  ];

  test.each([
    [FACT, false, false],
    [{ certname: '*', ...FACT }, false, false],
    [{ certname: '*.**', not: FACT }, false, false],
    [{ trusted: { certname: { regex: '.' } }, ...FACT }, false, false],
    [{ any: [EXTENSION, FACT] }, false, false],
    [{ trusted: { 'extensions.pp_role': null }, ...FACT }, false, false],
    [{ not: EXTENSION, ...FACT }, false, false],
    [{ role: 'roles::web', ...FACT }, false, true],
    [{ certname: 'web*', ...FACT }, true, true],
    [{ ...EXTENSION, ...FACT }, true, true],
    [{ any: [EXTENSION, { certname: 'web*', ...FACT }] }, true, true],
  ])('%j admits: %s, and gives an encrypted value: %s', (match, ...expected) => {
    expect(gives(match)).toEqual(expected);
  });

  test('admits nobody by facts alone, although psql has stored it', () => {
    const groups = new Groups([group({ certname: '*', ...FACT }, { admit: {} })], () => ({ 'facts.role': 'web' }));
    expect(groups.mayAdmit('a.net')).toEqual([]);
  });
});

describe('two groups of one priority with different values', () => {
  const tie = (a, b, more) =>
    ruleTies([group(a, { name: 'a', params: { zone: 1 } }), group(b, { name: 'b', params: { zone: 2 }, ...more })])
      .length > 0;
  const on = (x) => ({ facts: { x } });

  test.each([
    [on('RedHat'), on('Debian'), false],
    [on('RedHat'), { facts: { y: 'kvm' } }, true],
    [on('RedHat'), { role: 'roles::web' }, true],
    [on('RedHat'), { role: 'roles::web', not: on('RedHat') }, false],
    [on({ at_least: 9 }), on({ below: 9 }), false],
    [on({ at_least: 9 }), on({ at_most: 9 }), true],
    [on({ above: '8.9' }), on({ below: '8.10' }), true],
    [on('a*'), on('*z'), true],
    [on({ in_subnet: '10.0.0.0/8' }), on({ in_subnet: '10.1.0.0/16' }), true],
    [on({ in_subnet: '10.2.0.0/16' }), on({ in_subnet: '10.1.0.0/16' }), false],
    [on({ regex: '^el\\d$' }), on('el9'), true],
    [on({ regex: 'a' }), { facts: { y: 1 } }, true],
    [on({ regex: 'a' }), on({ regex: 'b' }), false],
    [{ trusted: { hostname: 'web*' } }, { certname: 'db*' }, false],
    [{ trusted: { hostname: 'web*' } }, { trusted: { domain: 'example.net' } }, true],
    [{ role: 'roles::web' }, { params: { rack: 1 } }, false],
  ])('%j and %j are refused: %s', (a, b, expected) => {
    expect(tie(a, b)).toBe(expected);
  });

  test('are taken with two priorities', () => {
    expect(tie(on(1), on(1), { priority: 11 })).toBe(false);
  });
});

describe('generated rules', () => {
  const VALUES = [null, 'a', 'ab', 'b', '8', '9', '10'];
  const condition = fc.constantFrom(
    null,
    'a',
    'a*',
    '*b',
    ['b', '8'],
    { not: 'a' },
    { at_least: 9 },
    { below: 9 },
    { regex: '^ab?$' },
  );
  const { match } = fc.letrec((tie) => ({
    match: fc.oneof(
      { maxDepth: 3 },
      fc.dictionary(fc.constantFrom('x', 'y'), condition, { minKeys: 1 }).map((facts) => ({ facts: { ...facts } })),
      fc.constantFrom({ role: 'roles::web' }, { role: 'roles::db' }),
      tie('match').map((not) => ({ not })),
      fc.array(tie('match'), { minLength: 1, maxLength: 2 }).map((any) => ({ any })),
    ),
  }));
  const someFacts = fc.dictionary(fc.constantFrom('facts.x', 'facts.y'), fc.constantFrom(...VALUES));
  const completions = (known) => VALUES.flatMap((x) => VALUES.map((y) => ({ 'facts.x': x, 'facts.y': y, ...known })));
  const groups = fc
    .array(
      fc.record({
        match,
        priority: fc.integer({ min: 1, max: 3 }),
        params: fc.dictionary(fc.constantFrom('p', 'q'), fc.integer({ min: 1, max: 2 })),
        classes: fc.constantFrom({}, { ntp: {} }, { ntp: { a: 1 } }),
      }),
      { maxLength: 5 },
    )
    .map((list) => list.map(({ match: its, ...more }, index) => group(its, { ...more, name: `g${index}` })));
  const check = (...parts) => fc.assert(fc.property(...parts), { seed: 33, numRuns: 400 });

  test('give an answer without some facts only if it is the same for all their values', () => {
    check(groups, someFacts, (list, known) => {
      const under = (facts) => new Layering(new Map(), new Groups(list, () => facts));
      const document = (layering) => encDocument(classify(NODE, layering.below(NODE)), 'final');
      if (under(known).failureOf(NODE.certname, NODE)) return;
      const answered = completions(known)
        .map(under)
        .filter((layering) => !layering.failureOf(NODE.certname, NODE));
      expect([...new Set([under(known), ...answered].map(document))]).toHaveLength(1);
    });
  });

  test('are found by the index as by trying each', () => {
    check(groups, someFacts, (list, facts) => {
      const all = new Groups(list, () => facts);
      const having = (wanted) => all.all.filter((its) => truthOf(ruleOf(its), new Subject(NODE, facts)) === wanted);
      expect(all.matching(NODE)).toEqual(having(true));
      expect(new Set(all.undecided(NODE))).toEqual(new Set(having(undefined)));
    });
  });

  test('overlap only if a host meets both', () => {
    const texts = [...VALUES, 'x', 'ax', 'xb', 'axb'];
    const hosts = ['roles::web', 'roles::db', 'x'].flatMap((role) =>
      texts.flatMap((x) => texts.map((y) => new Subject({ ...NODE, role }, { 'facts.x': x, 'facts.y': y }))),
    );
    check(match, match, (a, b) => {
      const rules = [a, b].map((its) => ruleOf(group(its)));
      const isMet = hosts.some((host) => rules.every((rule) => holds(rule, host)));
      expect(overlap(...rules, { tests: 100_000 }) && !isMet).toBe(false);
    });
  });

  test('give a regular expression a prefix that every fitting text has', () => {
    const source = fc.array(fc.constantFrom('a', 'b', '\\.', '.', '*', '?', '+', '{0}', '|', '(?i)'), { maxLength: 4 });
    check(source, fc.string({ unit: fc.constantFrom('a', 'b', '.', 'A'), maxLength: 3 }), (parts, text) => {
      const regex = parseRegex(`^${parts.join('')}`);
      if (typeof regex !== 'string' && regex.fits(text)) expect(text.startsWith(regex.prefix)).toBe(true);
    });
  });
});

test('of two values of a fact, the one that was seen later stays', () => {
  const run = seenAt({ 'facts.a': 1 }, 20);
  const imported = seenAt({ 'facts.a': 2, 'facts.b': 2 }, 10);
  const expected = { values: { 'facts.a': 1, 'facts.b': 2 }, seen: { 'facts.a': 20, 'facts.b': 10 } };
  expect([mergedFacts(run, imported), mergedFacts(imported, run)]).toEqual([expected, expected]);
});
