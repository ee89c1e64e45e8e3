import type { Path } from '../errors/problem.ts';
import { fromParameter, hasSecretName } from './clear-secrets.ts';

// Keeps a value with the name of a secret out of errors and warnings.

export const VALUE_NOT_SHOWN = '(not shown)';

export function isAtSecret(path: Readonly<Path>): boolean {
  return hasSecretName(fromParameter(path));
}

/** `text` as a message about the value at `path` may give it. */
export function unlessSecret(path: Readonly<Path>, text: string): string {
  return isAtSecret(path) ? VALUE_NOT_SHOWN : text;
}

/** For a message that gives the value at `path`, or a part of it, in double quotes. */
export function withoutQuotedSecret(path: Readonly<Path>, message: string): string {
  return message.replace(/"(?:[^"\\]|\\.)*"/g, (quoted) => unlessSecret(path, quoted));
}
