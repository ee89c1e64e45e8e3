import { wildcardTest } from '../text/wildcard.ts';
import { memoize } from '../values/memoize.ts';
import { addressesIn } from './address-text.ts';
import { addressBits } from './addresses.ts';
import type { Test } from './rule.ts';
import type { Subject } from './subject.ts';

// Recognises a pattern that misses a value only by its spelling: letter case, spaces at the ends, a short name for a
// full one, a list in one text, or another form of an address.

type Fits = (text: string) => boolean;

/** A pattern or a value as a whole, and the parts that may stand for it. */
interface Spellings<Form> {
  whole: Form;
  parts: Form[];
}

/** A certname is shortened at its end, and a role at its start. */
function partsOf(field: string, text: string): string[] {
  if (field === 'certname' || field === 'trusted.certname')
    return Array.from(text.matchAll(/\./g), ({ index }) => text.slice(0, index));
  if (field === 'role') return Array.from(text.matchAll(/::/g), ({ index }) => text.slice(index + 2));
  return text.split(/[,;]/);
}

function spellingsOf(field: string, text: string): Spellings<string> {
  const whole = text.trim().toLowerCase();
  const parts = partsOf(field, whole).map((part) => part.trim());
  return { whole, parts: parts.filter((part) => part !== whole && part !== '') };
}

type LooseValue = Spellings<string> & { text: string };
type LoosePattern = Spellings<Fits> & { address?: string };

const loosePattern = memoize((test: Test & { pattern: string }): LoosePattern => {
  const { whole, parts } = spellingsOf(test.field, test.pattern);
  return {
    whole: wildcardTest(whole),
    // The `*` of `*.example.net` stands for no short name in particular.
    parts: parts.filter((part) => part !== '*').map(wildcardTest),
    address: addressBits(whole),
  };
});

/**
 * Returns a function from a test to the texts of this node that its pattern would fit in another spelling. A pattern with
 * `**` is meant as it stands.
 */
export function nearMissFinder(subject: Subject): (test: Test) => string[] {
  const known = new Map<string, LooseValue[]>();
  return (test) => {
    if (test.kind !== 'pattern' || test.pattern.includes('**')) return [];
    const { field } = test;
    const values = known.get(field) ?? subject.texts(field).map((text) => ({ text, ...spellingsOf(field, text) }));
    known.set(field, values);
    const { whole, parts, address } = loosePattern(test);
    const hasAddress = address !== undefined && subject.addresses(field).includes(address);
    const fitsLoosely = (value: LooseValue): boolean =>
      whole(value.whole) ||
      (value.parts.length > 0 ? value.parts.some(whole) : parts.some((fits) => fits(value.whole))) ||
      (hasAddress && addressesIn(value.text).includes(address));
    return values.filter(fitsLoosely).map(({ text }) => text);
  };
}
