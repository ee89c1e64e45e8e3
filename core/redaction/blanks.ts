import type { JsonObject } from '../values/json.ts';

// The text that stands in place of a redacted value.

export const BLANK = /\(redacted value \d+\)/g;

export function blankOf(number: number): string {
  return `(redacted value ${number})`;
}

export function withoutBlanks(text: string): string {
  return text.replace(BLANK, '');
}

/** The part of a text from `start` up to `end`. */
export type Span = [start: number, end: number];

/**
 * Puts each blank in the place of its span. Spans that overlap become one, with the blank of the first and longest.
 * One that begins or ends inside an earlier blank does not count, so a secret such as `1` leaves blanks intact.
 */
export function withBlanks(text: string, spans: [Span, blank: string][]): string {
  if (spans.length === 0) return text;
  const isInBlank = new Uint8Array(text.length);
  for (const { 0: blank, index } of text.matchAll(BLANK)) isInBlank.fill(1, index + 1, index + blank.length);
  let blanked = '';
  let read = 0;
  for (const [[start, end], blank] of spans.toSorted(([a], [b]) => a[0] - b[0] || b[1] - a[1])) {
    if (isInBlank[start] || isInBlank[end]) continue;
    if (start >= read) blanked += text.slice(read, start) + blank;
    read = Math.max(read, end);
  }
  return blanked + text.slice(read);
}

/** Whether putting a record back from `current` to `earlier` would store a blank as if it were the value. */
export function bringsBackBlanks(current: JsonObject | null, earlier: JsonObject): boolean {
  const blanksIn = (record: JsonObject | null): number => JSON.stringify(record).match(BLANK)?.length ?? 0;
  return blanksIn(earlier) > blanksIn(current);
}
