import { BLANK, type Span } from './blanks.ts';
import { placesIn, unescaped } from './unescaped.ts';

// Finds the copies of a secret in a text, in any escaping, and also where the text is cut short within them.

/** A shorter secret is in other values by chance. */
export const SHORTEST_PART = 6;
/** Marks and gate results cut a long value short, and add three dots. This much of a secret beside them counts. */
const SHORTEST_REST = 3;
/** A cut in the middle of an escape leaves at most this many characters of it. */
const LONGEST_ESCAPE = 9;
/** The redaction of another secret may have taken the characters next to the dots, which it had too. */
const CUT_AT_END = new RegExp(`(?:${BLANK.source})?\\.{3}(?!\\.)`, 'g');
const CUT_AT_START = new RegExp(`^[-+] \\.{3}(?:${BLANK.source})?`);

/** Looks for a secret in a text. Both are without escapes, and the spans are in order. */
export type Search = (text: string, secret: string) => Span[];

function* placesOf(part: string, text: string, step = 1): Generator<number> {
  for (let at = text.indexOf(part); at >= 0; at = text.indexOf(part, at + step)) yield at;
}

export const whole: Search = (text, secret) =>
  Array.from(placesOf(secret, text, secret.length), (at) => [at, at + secret.length]);

/** Finds each start of the secret that three dots follow. */
export const cutAtEnd: Search = (text, secret) => {
  const spans: Span[] = [];
  const opening = secret.slice(0, SHORTEST_REST);
  for (const { index: end } of text.matchAll(CUT_AT_END)) {
    const from = Math.max(end - secret.length, spans.at(-1)?.[1] ?? 0);
    const before = text.slice(from, end);
    const start = [...placesOf(opening, before)].find((at) => secret.startsWith(before.slice(at)));
    if (start !== undefined) spans.push([from + start, end]);
  }
  return spans;
};

/** Finds the end or the middle of the secret after the three dots that open a line of a diff. */
export const cutAtStart: Search = (text, secret) => {
  const start = CUT_AT_START.exec(text)?.[0].length;
  if (start === undefined) return [];
  const line = text.replace(new RegExp(`${CUT_AT_END.source}$`), '');
  let longest = start;
  for (let from = start; from <= Math.min(start + LONGEST_ESCAPE, line.length - SHORTEST_REST); from++) {
    for (const at of placesOf(line.slice(from, from + SHORTEST_REST), secret)) {
      const part = secret.slice(at, at + line.length - from);
      if (line.startsWith(part, from)) longest = Math.max(longest, from + part.length);
    }
  }
  return longest > start ? [[start, longest]] : [];
};

function isWholeWord(text: string, [start, end]: Span): boolean {
  return !/(?<!\\)\w$/.test(text.slice(Math.max(0, start - 2), start)) && !/\w/.test(text.charAt(end));
}

/** Finds a secret as it is, as JSON has it, and by each search. A short one counts only where it is a whole word. */
export function copiesIn(text: string, secret: string, searches: Search[]): Span[] {
  const form = unescaped(secret);
  const isShort = form.length < SHORTEST_PART;
  const formOfText = unescaped(text);
  const inForm = form === '' ? [] : (isShort ? [whole] : searches).map((search) => search(formOfText, form));
  const escaped = inForm.flatMap((spans): Span[] => {
    const places = spans.length > 0 ? placesIn(text, spans.flat()) : [];
    return spans.map((_span, index) => [places[2 * index] ?? 0, places[2 * index + 1] ?? 0]);
  });
  const spellings = secret.length < SHORTEST_PART ? [] : [secret, JSON.stringify(secret).slice(1, -1)];
  return [
    ...spellings.flatMap((spelling) => whole(text, spelling)),
    ...escaped.filter((span) => !isShort || isWholeWord(text, span)),
  ];
}
