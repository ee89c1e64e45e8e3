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

/** Words such as `db` and `lb` have too little in common to be slips for each other. */
function differInAShortWord(name: string, known: string): boolean {
  const others = known.split(/[^a-z]/);
  const differs = (word: string, at: number): boolean =>
    word.length <= 2 && others[at]?.length === word.length && others[at] !== word;
  return name.split(/[^a-z]/).some(differs);
}

/** Whether one letter is added, dropped, replaced or swapped with another. Names that differ in digits are a series. */
export function isOneLetterOff(name: string, known: string): boolean {
  const edits = Math.abs(name.length - known.length) > 1 ? Number.NaN : distance(name, known);
  const isNear = edits === 1 ? !differInAShortWord(name, known) : edits === 2 && lettersOf(name) === lettersOf(known);
  return isNear && name.replace(/\d/g, '') !== known.replace(/\d/g, '');
}

/** A suffix for a message: the suggestion, or the empty string. */
export function didYouMean(name: string, known: readonly string[]): string {
  const candidate = nearestName(name, known);
  return candidate === undefined ? '' : `; did you mean ${quote(candidate)}?`;
}
