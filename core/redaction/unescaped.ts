import { letterOfEscape } from '../text/escapes.ts';

// Brings every spelling of a text into one form, so that one search finds it however often and by whatever it was escaped.
// The form has no backslashes, a letter for each control character that has one, no indentation and no doubled `'`.

const CUT = /(?<cut>\\+(?:u[\da-f]{0,3}|U[\da-f]{0,7}|x[\da-f]?)?|\ufffd)(?=\.\.\.)/;
const LINE_BREAK = /(?<lineBreak>\\*\n|\\+(?:n|u000[aA])) */;
const CODE = /\\+(?<code>u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}|x[\da-fA-F]{2}|u\{[\da-fA-F]{1,5}\})/;
const OTHER = /\\*'+|\\*\p{Cc}|\\+[^\\]?/u;
const SPELLING = new RegExp([CUT, LINE_BREAK, CODE, OTHER].map(({ source }) => source).join('|'), 'gu');

/** `cut` is what is left of a character where a text was cut short, and stands for nothing. */
function formOf({ 0: spelling, groups = {} }: RegExpExecArray): string {
  const { cut, lineBreak, code } = groups;
  if (cut) return '';
  if (lineBreak) return 'n';
  const character = code ? String.fromCodePoint(Number(`0x${code.replace(/[uUx{}]/g, '')}`)) : spelling;
  const bare = character.replaceAll('\\', '').replace(/'+/, "'");
  return letterOfEscape(bare) ?? bare;
}

/** `onSpelling` gets the lengths of the form and of the original so far, after each spelling that differs. */
export function unescaped(text: string, onSpelling?: (inForm: number, inOriginal: number) => void): string {
  // This cheap test rules out nearly every value.
  if (!/[\\'\p{Cc}\ufffd]/u.test(text)) return text;
  let form = '';
  let read = 0;
  for (const found of text.matchAll(SPELLING)) {
    form += text.slice(read, found.index) + formOf(found);
    read = found.index + found[0].length;
    onSpelling?.(form.length, read);
  }
  return form + text.slice(read);
}

/** Turns places in the form of a text, in rising order, into places in the text. */
export function placesIn(text: string, inForm: number[]): number[] {
  const places: number[] = [];
  let shift = 0;
  const takeBefore = (end: number): void => {
    while ((inForm[places.length] ?? end) < end) places.push((inForm[places.length] ?? 0) + shift);
  };
  unescaped(text, (formLength, textLength) => {
    takeBefore(formLength);
    shift = textLength - formLength;
  });
  takeBefore(Number.POSITIVE_INFINITY);
  return places;
}
