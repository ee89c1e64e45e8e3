import type { Json } from '../values/json.ts';

// Compares a value with the bound of `at_least`, `at_most`, `above` or `below`.

export const BOUNDS = {
  at_least: (order: number) => order >= 0,
  at_most: (order: number) => order <= 0,
  above: (order: number) => order > 0,
  below: (order: number) => order < 0,
};
export type BoundName = keyof typeof BOUNDS;

/** Whole numbers between dots, and then a suffix as in `5.14.0-362.el9` or `2012 R2`. A unit, as in `2 GiB`, is none. */
const RELEASE = /^(-\d+$|\d+(?:\.\d+)*)(?:$|[-+~_]|\.[a-z]| (?:R|SP)\d+$)/i;

export function isBoundName(name: string): name is BoundName {
  return Object.hasOwn(BOUNDS, name);
}

export function isBound(text: string): boolean {
  return /^(?:-\d+|\d+(?:\.\d+)*)$/.test(text);
}

function compareReleases(a: string, b: string): number {
  const left = a.split('.').map(BigInt);
  const right = b.split('.').map(BigInt);
  for (let place = 0; place < Math.max(left.length, right.length); place++) {
    const difference = (left[place] ?? 0n) - (right[place] ?? 0n);
    if (difference !== 0n) return difference > 0n ? 1 : -1;
  }
  return 0;
}

/**
 * Negative if the value is below the bound, and NaN if it is no number. Text counts as a release number, so that `8.10` is
 * above `8.9`. Only a Float counts as a decimal fraction.
 */
export function orderAgainst(value: Json, bound: string): number {
  if (typeof value === 'number' && !Number.isSafeInteger(value)) return value - Number.parseFloat(bound);
  const release = typeof value === 'string' || typeof value === 'number' ? RELEASE.exec(String(value))?.[1] : undefined;
  return release === undefined ? Number.NaN : compareReleases(release, bound);
}
