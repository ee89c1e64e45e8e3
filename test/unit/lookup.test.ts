import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { decideLookup } from '../../core/classify/lookup.ts';
import { holds } from '../support/arbitraries.ts';

const BURST = { name: 'burst', match: { certname: 'wrk-*' } };
const CATCH_ALL = { name: 'all', match: { certname: '*' } };
const KNOWN = { isKnown: true };
const DEFAULT = { isKnown: false };

const someHost = fc.record({
  listed: fc.constantFrom(undefined, 'node'),
  whyNotKnown: fc.constantFrom(undefined, 'lost'),
  isValidName: fc.boolean(),
  admitting: fc.constantFrom(undefined, BURST, CATCH_ALL),
  whyNotReady: fc.constantFrom(undefined, 'too old'),
  database: fc.constantFrom('following', 'failing', 'confirmed', 'unlisted', 'failed'),
  fallback: fc.constantFrom(undefined, 'unasked', KNOWN, DEFAULT),
});

describe('a lookup', () => {
  test.each([
    [{ listed: 'node', admitting: BURST, database: 'failing' }, 'listed'],
    [{ listed: 'node', whyNotReady: 'too old' }, 'unavailable'],
    [{ whyNotKnown: 'lost' }, 'unavailable'],
    [{ whyNotKnown: 'lost', admitting: CATCH_ALL }, 'admitted'],
    [{ admitting: BURST, database: 'following' }, 'ask_database'],
    [{ admitting: BURST, fallback: 'unasked' }, 'admitted'],
    [{ admitting: BURST, database: 'failing' }, 'admitted'],
    [{ admitting: BURST, database: 'failed', whyNotReady: 'too old' }, 'database_failed'],
    [{ admitting: CATCH_ALL, database: 'failing' }, 'ask_database'],
    [{ admitting: CATCH_ALL, database: 'failed' }, 'database_failed'],
    [{ admitting: CATCH_ALL, fallback: 'unasked' }, 'ask_fallback'],
    [{ admitting: CATCH_ALL, fallback: KNOWN }, 'fallback'],
    [{ admitting: CATCH_ALL, fallback: DEFAULT }, 'admitted'],
    [{ admitting: CATCH_ALL, fallback: 'unasked', isValidName: false }, 'not_found'],
    [{ admitting: CATCH_ALL, database: 'unlisted' }, 'admitted'],
    [{ admitting: CATCH_ALL, database: 'unlisted', whyNotReady: 'too old' }, 'database_failed'],
    [{ fallback: KNOWN, database: 'unlisted' }, 'fallback'],
    [{ database: 'unlisted' }, 'database_failed'],
    [{ fallback: DEFAULT }, 'fallback'],
    [{}, 'not_found'],
  ])('of %j is %s', (host, kind) => {
    expect(decideLookup({ isValidName: true, database: 'confirmed', ...host }).kind).toBe(kind);
  });

  test('gets 404 only once the database has confirmed the memory', () => {
    holds(someHost, (host) => {
      if (decideLookup(host).kind !== 'not_found') return;
      expect(host).toMatchObject({ listed: undefined, database: 'confirmed' });
      if (host.isValidName) expect(host.whyNotKnown).toBeUndefined();
    });
  });

  test('goes to the fallback only once the database has said that there is no such node', () => {
    holds(someHost, (host) => {
      if (!['ask_fallback', 'fallback'].includes(decideLookup(host).kind)) return;
      expect(host).toMatchObject({ listed: undefined });
      expect(['confirmed', 'unlisted']).toContain(host.database);
    });
  });

  test('asks nobody twice', () => {
    holds(someHost, (host) => {
      const { kind } = decideLookup(host);
      if (kind === 'ask_database') expect(['following', 'failing']).toContain(host.database);
      if (kind === 'ask_fallback') expect(host.fallback).toBe('unasked');
    });
  });
});
