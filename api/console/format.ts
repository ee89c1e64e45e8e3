import { counted as plainlyCounted } from '../../core/text/display.ts';
import { COUNTED_ROWS } from '../store/excerpts.ts';

// Numbers and times as the console shows them.

const MINUTE_MS = 60_000;
const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

export function number(count: number): string {
  return count.toLocaleString('en');
}

export function counted(count: number, noun: string, plural?: string): string {
  return plainlyCounted(count, noun, plural).replace(String(count), number(count));
}

/** Stands for the length of a list that was not counted to its end. */
export const MANY = `${number(COUNTED_ROWS)}+`;

/** For the length of a list that is counted only in part when it is long. */
export function countedInPart(count: number, noun: string, plural: string): string {
  return count > COUNTED_ROWS ? `${MANY} ${plural}` : counted(count, noun, plural);
}

export function utc(timestamp: string): string {
  return `${timestamp.slice(0, 19).replace('T', ' ')} UTC`;
}

/** A duration is rounded to the minute, or from a day on to the hour: `3 h 5 min`, `2 d 11 h`. */
export function duration(milliseconds: number): string {
  const minutes = Math.round(milliseconds / MINUTE_MS);
  const hours = Math.round(milliseconds / HOUR_MS);
  const parts =
    minutes < 24 * 60
      ? { h: Math.floor(minutes / 60), min: minutes % 60 }
      : { d: Math.floor(hours / 24), h: hours % 24 };
  const texts = Object.entries(parts).flatMap(([unit, count]) => (count > 0 ? `${count} ${unit}` : []));
  return texts.join(' ') || 'less than a minute';
}

export function fromNow(timestamp: string): string {
  const distance = Date.parse(timestamp) - Date.now();
  if (Math.abs(distance) < MINUTE_MS / 2) return 'just now';
  return distance > 0 ? `in ${duration(distance)}` : `${duration(-distance)} ago`;
}
