import type { JsonObject } from '../values/json.ts';

// The text that stands in place of a redacted value.

const BLANK = /(\(redacted value \d+\))/g;

export function blankOf(number: number): string {
  return `(redacted value ${number})`;
}

export function withoutBlanks(text: string): string {
  return text.replace(BLANK, '');
}

/** Earlier blanks are not searched, so a secret such as `1` leaves them intact, unless it holds a whole blank. */
export function withBlank(text: string, secret: string | RegExp, blank: string): string {
  if (typeof secret === 'string' && withoutBlanks(secret) !== secret) return text.replaceAll(secret, blank);
  return text
    .split(BLANK)
    .map((piece, index) => (index % 2 === 0 ? piece.replaceAll(secret, blank) : piece))
    .join('');
}

/** Whether putting a record back from `current` to `earlier` would store a blank as if it were the value. */
export function bringsBackBlanks(current: JsonObject | null, earlier: JsonObject): boolean {
  const blanksIn = (record: JsonObject | null): number => JSON.stringify(record).match(BLANK)?.length ?? 0;
  return blanksIn(earlier) > blanksIn(current);
}
