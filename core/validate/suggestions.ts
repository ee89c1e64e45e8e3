import { closest, distance } from 'fastest-levenshtein';
import { LIMITS } from '../errors/limits.ts';
import { quote } from '../text/display.ts';

export function nearestName(name: string, known: readonly string[]): string | undefined {
  if (known.length === 0 || name.length > LIMITS.nameLength) return undefined;
  const candidate = closest(name.toLowerCase(), known);
  return distance(name.toLowerCase(), candidate) <= Math.max(2, name.length / 4) ? candidate : undefined;
}

/** A suffix for a message: the suggestion, or the empty string. */
export function didYouMean(name: string, known: readonly string[]): string {
  const candidate = nearestName(name, known);
  return candidate === undefined ? '' : `; did you mean ${quote(candidate)}?`;
}
