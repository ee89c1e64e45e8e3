import { closest, distance } from 'fastest-levenshtein';
import { LIMITS } from '../errors/limits.ts';
import { quote } from '../text/display.ts';
import { shortName } from '../text/host-names.ts';

export function nearestName(name: string, known: readonly string[]): string | undefined {
  if (known.length === 0 || name.length > LIMITS.nameLength) return undefined;
  const candidate = closest(name.toLowerCase(), known);
  const edits = distance(name.toLowerCase(), candidate);
  return edits < name.length && edits <= Math.max(2, name.length / 4) ? candidate : undefined;
}

const NEAR_HOSTS = 5;

/** The certnames that someone may have meant: those with the same short name, then those a few letters off. */
export function nearHosts(host: string, certnames: readonly string[]): string[] {
  if (host.length > LIMITS.nameLength) return [];
  const isShort = !host.includes('.');
  const allowed = Math.min(3, Math.floor(shortName(host).length / 3) + 1);
  return certnames
    .map((certname) => {
      const known = certname.toLowerCase();
      const edits = shortName(known) === shortName(host) ? 0 : distance(host, isShort ? shortName(known) : known);
      return { certname, edits };
    })
    .filter(({ edits }) => edits <= allowed)
    .sort((a, b) => a.edits - b.edits)
    .slice(0, NEAR_HOSTS)
    .map(({ certname }) => certname);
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
