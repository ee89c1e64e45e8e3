import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { nodeFromRow, nodeToRow } from '../../api/store/rows.ts';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import {
  afterApply,
  afterEndingOverride,
  afterExpiry,
  afterLeavingTesting,
  afterMove,
  afterPut,
  assignedTo,
  declaredEnvironment,
  needsOverrideAuthor,
  repeatsEndedOverride,
  statusOf,
} from '../../core/model/placement.ts';
import { holds, someEnvironment } from '../support/arbitraries.ts';
import { storedNode } from '../support/records.ts';

const [NOON, NIGHT] = ['2027-01-01T12:00:00Z', '2027-01-01T23:00:00Z'];
const PRODUCTION = assignedTo('production');
const TIMED = { kind: 'override', environment: 'staging', previous: 'production', until: NOON, reason: 'trial' };
const PLAIN = { kind: 'override', environment: 'testing', previous: 'production', until: null, reason: null };

const WRITES = {
  put: afterPut,
  move: afterMove,
  apply: afterApply,
  leave: afterLeavingTesting,
  end: afterEndingOverride,
  expire: afterExpiry,
};

const someWrites = fc.array(
  fc.oneof(
    fc.tuple(fc.constant('put'), someEnvironment),
    fc.tuple(fc.constant('apply'), fc.option(someEnvironment)),
    fc.tuple(
      fc.constant('move'),
      someEnvironment,
      fc.constantFrom(undefined, NOON, NIGHT),
      fc.constantFrom(undefined, 'why'),
    ),
    fc.tuple(fc.constantFrom('leave', 'end', 'expire')),
  ),
  { minLength: 1, maxLength: 20, size: 'max' },
);

/** A write that is refused changes nothing. */
function write(placement, [name, ...args]) {
  try {
    return WRITES[name](placement, ...args);
  } catch (error) {
    if (error instanceof EncapiError && error.code === 'conflict') return placement;
    throw error;
  }
}

/** A property of each write in any sequence. */
function holdsForWrites(check) {
  holds(fc.option(someEnvironment), someWrites, (start, writes) => {
    let before = assignedTo(start);
    for (const each of writes) {
      const after = write(before, each);
      check(before, each, after);
      before = after;
    }
  });
}

describe('in any sequence of writes', () => {
  test('an override keeps its end while the node stays there, unless the write declares that environment', () => {
    holdsForWrites((before, [name, environment, until], after) => {
      if (!before.until || after.environment !== before.environment) return;
      const declares = name === 'apply' || (name === 'move' && !until && environment !== 'testing');
      if (declares && environment === before.environment) expect(after.kind).toBe('assigned');
      else expect([before.until, until]).toContain(after.until ?? 'no end');
    });
  });

  test('an override leads to another environment', () => {
    holdsForWrites((_before, _write, after) => {
      if (after.kind === 'override') expect(statusOf(after.previous)).not.toBe(after.environment);
    });
  });

  test('an expiry goes to the declared environment', () => {
    holdsForWrites((_before, _write, after) => {
      expect(afterExpiry(after)).toMatchObject({ kind: 'assigned', environment: declaredEnvironment(after) });
    });
  });

  test('an apply sets the declared environment', () => {
    holdsForWrites((_before, [name, environment], after) => {
      if (name === 'apply') expect(declaredEnvironment(after)).toBe(environment);
    });
  });

  test('a timed move leaves the declared environment', () => {
    holdsForWrites((before, [name, _environment, until], after) => {
      const wasPutIntoTesting = before.kind === 'assigned' && statusOf(before.environment) === 'testing';
      if (name === 'move' && until && !wasPutIntoTesting)
        expect(declaredEnvironment(after)).toBe(declaredEnvironment(before));
    });
  });

  test('the columns hold the placement without loss', () => {
    holdsForWrites((_before, _write, placement) => {
      const node = { ...storedNode({ verbatim: true }), placement };
      expect(nodeFromRow(nodeToRow(node)).placement).toEqual(placement);
    });
  });
});

describe('a placement', () => {
  test.each([
    [PRODUCTION, ['put', 'testing'], assignedTo('testing', 'production')],
    [assignedTo('testing', 'production'), ['put', 'staging'], assignedTo('staging')],
    [assignedTo('testing', 'production'), ['leave'], PRODUCTION],
    [PRODUCTION, ['move', 'testing'], PLAIN],
    [PRODUCTION, ['move', 'staging'], assignedTo('staging')],
    [PRODUCTION, ['move', 'staging', NOON, 'trial'], TIMED],
    [TIMED, ['put', 'staging'], TIMED],
    [TIMED, ['move', 'staging', NIGHT], { ...TIMED, until: NIGHT }],
    [TIMED, ['apply', 'production'], TIMED],
    [TIMED, ['apply', 'qa'], { ...TIMED, previous: 'qa' }],
    [TIMED, ['end'], PRODUCTION],
    [assignedTo(null), ['move', 'testing'], assignedTo(null)],
    [assignedTo(null), ['move', 'staging', NOON, 'trial'], { ...TIMED, previous: null }],
    [{ ...TIMED, previous: null }, ['expire'], assignedTo(null)],
  ])('%j after %j is %j', (before, [name, ...args], after) => {
    expect(WRITES[name](before, ...args)).toEqual(after);
  });

  test.each([
    [PRODUCTION, ['move', 'production', NOON], 'no environment to return to'],
    [PRODUCTION, ['leave'], 'not in testing'],
    [assignedTo('testing'), ['leave'], 'no previous environment'],
    [PRODUCTION, ['end'], 'no override'],
  ])('%j refuses %j', (before, [name, ...args], message) => {
    expect(() => WRITES[name](before, ...args)).toThrow(message);
  });

  test('needs the author of its override to change, except to end a plain move to testing', () => {
    expect(needsOverrideAuthor(TIMED, PRODUCTION)).toBe(true);
    expect(needsOverrideAuthor(PLAIN, { ...PLAIN, until: NOON })).toBe(true);
    expect(needsOverrideAuthor(PLAIN, PRODUCTION)).toBe(false);
    expect(needsOverrideAuthor(PRODUCTION, TIMED)).toBe(false);
  });

  test('tells a body that was read during an override which has ended since', () => {
    const read = { environment: 'staging', previous_environment: 'production', override_until: NOON };
    expect(repeatsEndedOverride(PRODUCTION, read)).toBe(true);
    expect(repeatsEndedOverride(TIMED, read)).toBe(false);
    expect(repeatsEndedOverride(PRODUCTION, { environment: 'staging' })).toBe(false);
  });
});
