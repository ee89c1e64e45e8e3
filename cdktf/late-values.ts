import type { Path, Problem } from '../core/errors/problem.ts';
import { isJsonObject, type Json } from '../core/values/json.ts';
import { inertJson } from './inert-json.ts';
import { Fn, Token, Tokenization } from './toolkit.ts';

// Values that are only known at apply time. Whatever is not a token of this app is text, however it looks.

const TOKEN_IN_TEXT = /(\$\{TfToken\[[^\]]+\]\}|-1\.\d{10,16}e\+289)/;

export function isToken(value: unknown): boolean {
  try {
    return Token.isUnresolved(value) && (isJsonObject(value) || Tokenization.reverse(value).length > 0);
  } catch {
    // It has the shape of a token that nobody made.
    return false;
  }
}

export function isLate(value: unknown): boolean {
  return typeof value === 'string' ? value.split(TOKEN_IN_TEXT).some(isToken) : isToken(value);
}

export function holdsLate(value: unknown): boolean {
  return isLate(value) || (typeof value === 'object' && value !== null && Object.values(value).some(holdsLate));
}

/** The value with each late part replaced. `standIn` gets the path of each. */
export function withStandIns(value: unknown, standIn: (path: Path) => Json, path: Path = []): unknown {
  if (isLate(value)) return standIn(path);
  if (Array.isArray(value)) return value.map((item, index) => withStandIns(item, standIn, [...path, index]));
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(entries.map(([key, item]) => [key, withStandIns(item, standIn, [...path, key])]));
}

/** Values that JSON would drop or turn into something else, such as a Date or a Map. */
export function nonJsonProblems(value: unknown, path: Path): Problem[] {
  if (value === null || ['undefined', 'string', 'number', 'boolean'].includes(typeof value) || isToken(value))
    return [];
  const kind = Object.getPrototypeOf(value)?.constructor.name ?? 'Object';
  if (kind !== 'Object' && kind !== 'Array') return [{ path, message: `is a ${kind}; give a JSON value` }];
  return Object.entries(value as object).flatMap(([key, item]) => nonJsonProblems(item, [...path, key]));
}

function stringTemplate(text: string): string {
  const quote = Fn.rawString('"');
  const pieces = text
    .split(TOKEN_IN_TEXT)
    .map((piece) =>
      isToken(piece)
        ? Fn.trimsuffix(Fn.trimprefix(Fn.jsonencode(Fn.tostring(piece)), quote), quote)
        : inertJson(piece).slice(1, -1),
    );
  return `"${pieces.join('')}"`;
}

/** A Terraform template that yields the value as JSON once its late parts are known. */
export function jsonTemplate(value: unknown): string {
  if (typeof value === 'string') return stringTemplate(value);
  if (isToken(value)) return Fn.jsonencode(value);
  if (Array.isArray(value)) return `[${value.map((item) => jsonTemplate(item ?? null)).join(',')}]`;
  if (!isJsonObject(value)) return inertJson(value);
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return `{${entries.map(([key, item]) => `${inertJson(key)}:${jsonTemplate(item)}`).join(',')}}`;
}
