import { EncapiError } from '../errors/encapi-error.ts';
import { quote } from '../text/display.ts';

const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: 86_400, w: 604_800 };
const TEN_YEARS = 3653 * 86_400;

/** Milliseconds of a duration such as `90s`, `4h` or `1h30m`. */
export function parseDuration(text: string): number {
  const parts = /^(?:\d{1,9}[smhdw]){1,5}$/.test(text) ? [...text.matchAll(/(\d+)(\w)/g)] : [];
  const seconds = parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_SECONDS[unit] ?? 0), 0);
  if (seconds > 0 && seconds <= TEN_YEARS) return seconds * 1000;
  const advice = 'write it like 90s, 30m, 4h, 7d or 1h30m, from one second to ten years';
  throw new EncapiError('bad_request', `${quote(text)} is not a duration: ${advice}`);
}
