import { describe, expect, test } from 'vitest';
import { isCutoverUnderWay } from '../../api/console/checks/cutover.ts';
import { gateCheck } from '../../api/console/checks/gate.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { otherCompilers } from '../../core/gate/other-compilers.ts';
import { forStoring } from '../../core/gate/report.ts';
import { compilerNamed, isNoCertname } from '../../core/text/host-names.ts';

const EVIDENCE = {
  waived_names: [],
  passed_over: 0,
  has_host_list: true,
  is_against_itself: false,
  excluded_hosts: 0,
  waived_hosts: 0,
  unproved_hosts: 0,
};

test.each([
  [{}, 'was open and covered every host', true],
  [undefined, 'with this release', false],
  [{ is_against_itself: true }, 'compared encapi with itself', false],
  [{ excluded_hosts: 2 }, 'left out 2 hosts', false],
  [{ passed_over: 1 }, 'could not check 1 name', false],
  [{ has_host_list: false }, 'had no list of the hosts that run Puppet', false],
  [
    { waived_hosts: 1200, unproved_hosts: 2 },
    '1,200 hosts pass only by a waiver, and the gate could not prove 2 of them',
    true,
  ],
])('a gate with %j: %s', (fields, words, met) => {
  const report = { open: true, revision: 1, cutover: fields && { ...EVIDENCE, ...fields } };
  const check = gateCheck({ changedSince: 0, admittedSince: [], comparison: { id: 1, report } });
  expect(`${check.text} ${check.advice} ${check.waivers}`).toContain(words);
  expect(check.met).toBe(met);
});

const minutesAgo = (minutes) => new Date(Date.UTC(2027, 0, 10) - minutes * 60_000).toISOString();

test.each([
  ['encapi was asked just before', 20, 21, undefined, false],
  ['encapi was asked for a later run', 20, 2, undefined, false],
  ['encapi was last asked for the run before', 20, 50, undefined, true],
  ['encapi was never asked', 20, undefined, undefined, true],
  ['the lookup may not be stored yet', 0.5, 31, undefined, false],
  ['it is older than a day', 1500, undefined, undefined, false],
  ['a gate kept the lookup from being recorded', 20, 50, [40, 22], false],
  ['a gate had long ended', 20, 50, [45, 40], true],
])('a catalog shows another compiler or not when %s', (_, compiled, asked, gate, isOther) => {
  const catalogs = [{ certname: 'a.net', producer: 'c2', producer_timestamp: minutesAgo(compiled) }];
  const lookups = {
    at: minutesAgo(0),
    unrecorded: gate && { since: minutesAgo(gate[0]), until: minutesAgo(gate[1]) },
    hosts: asked ? [{ certname: 'a.net', at: minutesAgo(asked) }] : [],
  };
  const other = { name: 'c2', host: 'a.net', at: minutesAgo(compiled) };
  expect(otherCompilers(catalogs, lookups)).toEqual(isOther ? [other] : []);
});

test.each([
  ['Puppet1.example.net', 'puppet1.example.net'],
  ['puppetserver-compiler-7d9c8b5f64-x2kqp', 'puppetserver-compiler'],
  ['puppetserver-compiler-0', 'puppetserver-compiler-0'],
  ['puppet-production-east1', 'puppet-production-east1'],
  ['<b>', undefined],
  ['', undefined],
])('the host %j is the compiler %j', (hostName, compiler) => {
  expect(compilerNamed(hostName)).toBe(compiler);
});

test('a port or a stray dot makes a name no certname, and a MAC address is one', () => {
  const names = ['web01.net:9100', 'web01:', 'web01.net.', 'web01..net', '00:11:22:33:44:55', 'web01.net', 'a@b'];
  expect(names.filter(isNoCertname)).toEqual(names.slice(0, 4));
});

const day = (number) => new Date(Date.UTC(2027, 0, number)).toISOString();

test.each([
  ['a week after the last node moved', {}, false],
  ['with the fallback set, whatever is declared', { fallbackIsSet: true, declaredDone: true }, true],
  ['while a node has never asked', { arrivals: { latest: day(2), isComplete: false } }, true],
  ['if the nodes moved long after the gate', { arrivals: { latest: day(8), isComplete: true } }, true],
  ['after another gate against the old classifier', { lastUse: day(8) }, true],
  ['if the nodes stopped asking', { lastAsked: day(3) }, true],
])('whether a cutover is under way %s', (_, facts, expected) => {
  const settled = { lastUse: day(1), arrivals: { latest: day(2), isComplete: true }, lastAsked: day(9) };
  expect(isCutoverUnderWay({ ...settled, ...facts })).toBe(expected);
});

describe('a stored result', () => {
  const storedExamples = (detail) => {
    const examples = Array.from({ length: 8 }, (_, index) => ({ host: `h${index}`, detail, diff: ['- secret'] }));
    const differences = [{ cause: 'x', hosts: 8, examples }];
    return forStoring({ problems: [], differences, broken_today: [], waived: [], notes: [] }).differences[0].examples;
  };

  test('has every host of a cause, without the diffs', () => {
    expect(storedExamples('short').map(Object.keys)).toEqual(Array(8).fill(['host', 'detail']));
  });

  test('keeps fewer hosts when all would not fit', () => {
    expect(storedExamples('x'.repeat(LIMITS.gateResultBytes / 8))).toHaveLength(3);
  });
});
