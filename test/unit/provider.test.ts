import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { setOfResource } from '../../core/codec/hcl.ts';
import { LATE } from '../../core/model/tagged.ts';
import { NO_HOLD, objectionToTaking, partingWith, requireHold } from '../../core/plan/holds.ts';
import { hostsOfEntry, withoutValue } from '../../core/plan/host-lines.ts';
import { jointLines, pendingOf } from '../../core/plan/joint-effect.ts';
import { sameValue } from '../../core/values/compare.ts';
import { refreshedArguments, sameSets } from '../../provider/drift.ts';
import { fromStateFile, fromValue, NOT_SHOWN, pack, toValue, unpack } from '../../provider/plugin/values.ts';
import { appliesSavedPlan, modeOf } from '../../provider/surroundings.ts';
import { holds, someClasses, someParams } from '../support/arbitraries.ts';

const WEB = { certname: 'web.net', role: 'roles::web', environment: 'production' };

describe("tofu's values", () => {
  const json = fc
    .jsonValue({ maxDepth: 3 })
    .map((value) => JSON.parse(JSON.stringify(value)))
    .filter((value) => !/__proto__|\de\+/.test(JSON.stringify(value)));

  test('come back from MessagePack as they were, whatever the attribute had before', () => {
    holds(json, json, (value, earlier) => {
      const raw = fromValue('dynamic', value, fromValue('dynamic', earlier));
      expect(sameValue(toValue('dynamic', unpack(pack({ raw })).raw), value)).toBe(true);
    });
  });

  test('keep every digit when they are read from a state file', () => {
    const text = '{"a": {"value": {"n": 9007199254740993, "f": 0.1}, "type": ["map", "number"]}, "b": "{}"}';
    const { a, b, c } = fromStateFile({ a: 'dynamic', b: 'dynamic', c: 'bool' }, text);
    expect([toValue('dynamic', a), toValue('dynamic', b), c]).toEqual([{ n: 9007199254740993n, f: 0.1 }, '{}', null]);
  });
});

describe('the arguments of a resource', () => {
  test('name each unknown parameter, and no more', () => {
    const { unknown } = setOfResource('node', {
      ...WEB,
      params: { a: [LATE], b: 1 },
      classes: { ntp: { server: LATE } },
    });
    expect(unknown).toEqual([
      ['nodes', 0, 'classes', 'ntp', 'server'],
      ['nodes', 0, 'params', 'a'],
    ]);
  });

  test("say which key of `exact` holds a role's parameters", () => {
    expect(() => setOfResource('role', { name: 'roles::web', exact: 'params: { a: 1.0 }' })).toThrow(
      'exact: has params, but a role has its parameters under default_params',
    );
  });

  test('take a list of classes with an unknown name as unknown', () => {
    expect(setOfResource('node', { ...WEB, classes: ['ntp', LATE] }).unknown).toEqual([['nodes', 0, 'classes']]);
  });

  const written = fc
    .record(
      {
        params: fc.oneof(someParams, someParams.map(JSON.stringify)),
        classes: fc.oneof(someClasses, fc.shuffledSubarray(['ntp', 'roles::web', 'a1'])),
        exact: fc.constantFrom('params: {z: {2: a, 1: b}, y: 2.0}', 'classes: {zz: {n: 1.0}}'),
        verbatim: fc.boolean(),
        role: fc.constantFrom('roles::db', null),
      },
      { requiredKeys: [] },
    )
    .map((fields) => ({ ...WEB, ...fields }));

  test.each([
    ['node', (fields) => fields],
    ['stack', (fields) => ({ name: 'web', nodes: { key: fields } })],
  ])('of a %s mean what the server has after a refresh, and stay as written without drift', (kind, argumentsOf) => {
    holds(written, written, (inState, onServer) => {
      const [state, stored] = [argumentsOf(inState), setOfResource(kind, argumentsOf(onServer)).set];
      const fresh = refreshedArguments(kind, state, stored);
      const isMoved = JSON.stringify(fresh).includes(NOT_SHOWN);
      expect(isMoved ? Array.isArray(inState.classes) : sameSets(setOfResource(kind, fresh).set, stored)).toBe(true);
      expect(refreshedArguments(kind, state, setOfResource(kind, state).set)).toMatchObject(state);
    });
  });
});

describe('a hold', () => {
  const held = (hold) => ({ kind: 'node', name: 'web.net', digest: 'd', hold: { ...NO_HOLD, ...hold } });
  const change = (mark, plan, digest = 'd') => ({ prior: { name: 'web.net', revision: { mark, digest } }, plan });
  const run = { run: 'this' };

  test.each([
    ['the state that wrote last', { mark: '2.a' }, change('2.a'), 'delete'],
    ['a state that is ahead of a restored database', { mark: '1.a' }, change('2.a'), 'delete'],
    ['a state that is behind', { mark: '3.b' }, change('2.a'), 'keep'],
    ['the old address after the new one has written', { mark: '3.this' }, change('2.a'), 'keep'],
    ['the plan that announced a handover', { mark: '2.a', plans: ['p'] }, change('2.a', 'p'), 'handover'],
    ['another plan than that', { mark: '2.a', plans: ['p'] }, change('2.a', 'q'), 'delete'],
  ])('decides the deletion by %s', (_who, hold, deletion, kind) => {
    expect(partingWith(held(hold), deletion, run).kind).toBe(kind);
  });

  test('refuses a write over contents that the state has not seen, even with a takeover', () => {
    const { revision } = change('2.a', 'p', 'other').prior;
    expect(() => requireHold(held({ mark: '2.a' }), revision, { ...run, take_over: 'web.net' })).toThrow('out of date');
  });

  test('keeps a deferred deletion back until the apply has come to every node of its plan', () => {
    const deferred = held({ mark: '2.a', deferrals: [{ plan: 'p', awaited: 2 }] });
    const partings = [undefined, 1, 2].map((reached) => partingWith(deferred, { ...change('2.a', 'p'), reached }, run));
    expect(partings.map(({ kind }) => kind)).toEqual(['deferral', 'deferral', 'delete']);
  });

  test("lets a takeover delete another state's record, but not by a rename", () => {
    const kindOf = (more) =>
      partingWith(held({ mark: '3.b' }), { ...change('2.a'), ...more }, { ...run, take_over: 'web.net' }).kind;
    expect([kindOf({}), kindOf({ set: { nodes: [{ certname: 'db.net' }] } })]).toEqual(['delete', 'keep']);
  });

  test('lets only the plan that deferred a deletion take the record', () => {
    const deferred = held({ mark: '2.a', deferrals: [{ plan: 'mine-1', awaited: 1 }] });
    const mayTake = (own_plans, plan) => !objectionToTaking(deferred, { ...run, own_plans }, { plan });
    expect([mayTake('mine'), mayTake('', 'mine-1'), mayTake('other'), mayTake('')]).toEqual([true, true, false, false]);
  });

  test('lets a run repeat its own creation, and no other run', () => {
    expect(objectionToTaking(held({ mark: '2.this' }), run)).toBeUndefined();
    expect(objectionToTaking(held({ mark: '2.other' }), { ...run, take_over: 'db.net' })).toContain('tofu import');
  });
});

describe('what two resources do together', () => {
  const pending = (kind, before, after) =>
    pendingOf(before && setOfResource(kind, before), setOfResource(kind, after), null);
  const group = pending('group', undefined, { name: 'edge', match: { params: { zone: 'edge' } }, classes: ['waf'] });
  const moved = (from, to) =>
    jointLines(pending('node', { ...WEB, params: { zone: from } }, { ...WEB, params: { zone: to, n: 1 } }), group);

  test('is shown for a node that moves into a new group', () => {
    expect(moved('core', 'edge')).toEqual({ 'web.net': ['gains class waf (group edge)'] });
  });

  test('is left to the group for a node that was in it already', () => {
    expect(moved('edge', 'edge')).toEqual({});
  });

  test('names a node that an unknown value may move', () => {
    expect(moved('core', LATE)['web.net']).toEqual([expect.stringContaining('may be reclassified by group edge')]);
  });
});

test('the lines of a plan give up their hosts, and their values', () => {
  expect(hostsOfEntry('a.net, b,c.net, and 3 more')).toEqual({ names: ['a.net', 'b,c.net'], more: 3 });
  expect(withoutValue('gains params.x = "a (group b)" (group edge)')).toBe('gains params.x (group edge)');
});

test.each([
  ['apply destroy', {}, 'normal'],
  ['plan -out destroy -target=a.b', {}, 'normal'],
  ['-chdir=a destroy', {}, 'destroy'],
  ['apply -destroy -target a.b', {}, 'targeted destroy'],
  ['destroy', { TF_CLI_ARGS_destroy: '-target=a.b' }, 'targeted destroy'],
  ['plan -refresh-only', {}, 'refresh'],
])('the mode of `tofu %s` with %o is %s', (line, env, mode) => {
  expect(modeOf(line.split(' '), env)).toBe(mode);
});

test.each([
  ['-chdir=a apply -no-color saved', true],
  ['apply -auto-approve', false],
  ['apply -var a=b', false],
  ['plan -out saved', false],
])('whether `tofu %s` applies a saved plan is %s', (line, isSaved) => {
  expect(appliesSavedPlan(line.split(' '))).toBe(isSaved);
});
