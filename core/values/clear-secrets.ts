import { LIMITS } from '../errors/limits.ts';
import type { Path } from '../errors/problem.ts';
import { hasSecretName } from '../errors/secret-names.ts';
import { isScalar, namedEntries, type Value } from './value.ts';

// Recognises a secret that is not encrypted, by its name or its form.

const ENCRYPTED = /ENC\[(?:\w+,)?[\w+/=\s]+\]/g;
/** A PEM key, a URL with a password, or a setting such as `password=...`. A variable in its place does not count. */
const SECRET_FORM =
  /-----BEGIN [A-Z ]*PRIVATE KEY|\w:\/\/[^\s/:@]{0,200}:[^\s/@$%{<]{1,200}@|(?:passw(?:or)?d|secret|token)=["']?[^\s"'$%{<&;/]/i;
const STANDS_FOR_NONE = /^(?:|yes|no|on|off|true|false|none|null|undef|~|[*!]+|<<inherit>>)$/i;
const NAMES_ANOTHER_PLACE =
  /^(?:\/(?:etc|var|opt|run|usr|srv|home|root|mnt)\/\S+|(?:puppet|file):\/\/\S+|[A-Z]:\\.+|%\{.*\})$/;

export const CLEAR_SECRET =
  'looks like a secret in clear text, which lookups and the history would show; encrypt it with eyaml, and read it with encapi::unseal';

export function hasEncryptedPart(text: string): boolean {
  return text.search(ENCRYPTED) >= 0;
}

export function isEncrypted(text: string): boolean {
  return text.replace(ENCRYPTED, '').trim() === '';
}

function isClearSecret(value: Value, path: Path): boolean {
  if (value === null || typeof value === 'boolean') return false;
  // A number under a plural, such as num_tokens, is a count.
  if (typeof value !== 'string') return hasSecretName(path) && !/s$/i.test(String(path.at(-1)));
  if (SECRET_FORM.test(value.replace(ENCRYPTED, '$'))) return true;
  return (
    hasSecretName(path) && !hasEncryptedPart(value) && !STANDS_FOR_NONE.test(value) && !NAMES_ANOTHER_PLACE.test(value)
  );
}

/** Returns the paths of the clear secrets in a value. They start at the parameter's name, as `path` must. */
export function clearSecretsIn(value: Value | undefined, path: Path): Path[] {
  if (value === undefined || path.length > LIMITS.nesting + 1) return [];
  if (isScalar(value)) return isClearSecret(value, path) ? [path] : [];
  const entries: [string | number, Value][] = Array.isArray(value) ? [...value.entries()] : namedEntries(value);
  // Kubernetes and others list variables as {name, value}.
  const [name, given] = ['name', 'value'].map((key) => entries.find(([step]) => step === key)?.[1]);
  if (typeof name === 'string' && typeof given === 'string' && isClearSecret(given, [name]))
    return [[...path, 'value']];
  return entries.flatMap(([step, item]) => clearSecretsIn(item, [...path, step]));
}

export function holdsClearSecret(value: Value | undefined, path: Path): boolean {
  return clearSecretsIn(value, path).length > 0;
}
