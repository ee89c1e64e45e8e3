import { closest, distance } from 'fastest-levenshtein';
import { LIMITS } from '../errors/limits.ts';
import { quote } from '../text/display.ts';

export function nearestName(name: string, known: readonly string[]): string | undefined {
  if (known.length === 0 || name.length > LIMITS.nameLength) return undefined;
  const candidate = closest(name.toLowerCase(), known);
  const edits = distance(name.toLowerCase(), candidate);
  return edits < name.length && edits <= Math.max(2, name.length / 4) ? candidate : undefined;
}

function lettersOf(name: string): string {
  return [...name].sort().join('');
}

/** Whether one letter is added, dropped, replaced or swapped with another. Names that differ in digits are a series. */
export function isOneLetterOff(name: string, known: string): boolean {
  if (name.replace(/\d/g, '') === known.replace(/\d/g, '') || Math.abs(name.length - known.length) > 1) return false;
  const edits = distance(name, known);
  return edits === 1 || (edits === 2 && lettersOf(name) === lettersOf(known));
}

/** A suffix for a message: the suggestion, or the empty string. */
export function didYouMean(name: string, known: readonly string[]): string {
  const candidate = nearestName(name, known);
  return candidate === undefined ? '' : `; did you mean ${quote(candidate)}?`;
}
