import { LIMITS } from '../errors/limits.ts';
import type { Path } from '../errors/problem.ts';
import { isScalar, namedEntries, type Value } from '../values/value.ts';

// Recognises a secret that is not encrypted, by its name or its form.

const SECRET_WORD =
  /(?:pass(?:word|wd|phrase)|secret|token|credential|(?:private|priv|api|access|auth|encryption|signing) ?key)s?\b|\b(?:(?:root|bind|admin|db)?pw|pwd|psk)\b|(?<!(?:proxy|cgi|wsgi) )\b(?:db|root|admin)?pass$/;
/** After such a word these say something about the secret, as in `password_file` or `token_ttl`. */
const DESCRIBING_WORD =
  /\b(?:files?|path|dir|names?|url|uri|endpoint|ttl|timeout|lifetime|length|len|size|min|max|age|days|expir\w*|auth|authentication|type|policy|id|algo\w*|method|enabled?|required|backend|store|provider|engine|namespace|mount|user|username|host|server|port|owner|group|mode|ref|command|cmd|header|prompt|format|version)\b/;
const SECRET_FORM = /-----BEGIN [A-Z ]*PRIVATE KEY|\w:\/\/[^\s/:@]{0,200}:[^\s/@$%{<]{1,200}@/;
const STANDS_FOR_NONE = /^(?:|yes|no|on|off|true|false|none|null|undef|~|[*!]+|<<inherit>>)$/i;
const NAMES_ANOTHER_PLACE = /^(?:\/(?:etc|var|opt|run|usr|srv|home|root|mnt)\/\S+|%\{.*\})$/;

export const CLEAR_SECRET =
  'looks like a secret in clear text, which lookups and the history would show; encrypt it with eyaml, and read it with encapi::unseal';

export function isEncrypted(text: string): boolean {
  return /ENC\[(?:\w+,)?[\w+/=\s]+\]/.test(text);
}

function wordsOf(name: string): string {
  return name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .replace(/[^a-zA-Z]+/g, ' ')
    .trim()
    .toLowerCase();
}

/** `isWithin` says that the name is a key in a hash of secrets. */
function namesSecret(name: string, isWithin: boolean): boolean {
  // Nearly every name ends here.
  if (!isWithin && !/pass|pw|psk|secret|token|key|cred/i.test(name)) return false;
  const words = wordsOf(name);
  const match = SECRET_WORD.exec(words);
  return (isWithin || match !== null) && !DESCRIBING_WORD.test(words.slice(match?.index ?? 0));
}

/** For the path of a value, from the name of its parameter down. */
export function hasSecretName(path: Path): boolean {
  return path.reduce<boolean>((is, step) => (typeof step === 'number' ? is : namesSecret(step, is)), false);
}

function isClearSecret(value: Value, path: Path): boolean {
  if (value === null || typeof value === 'boolean') return false;
  // A number under a plural, such as num_tokens, is a count.
  if (typeof value !== 'string') return hasSecretName(path) && !/s$/i.test(String(path.at(-1)));
  const looksSecret = hasSecretName(path) || SECRET_FORM.test(value);
  return looksSecret && !isEncrypted(value) && !STANDS_FOR_NONE.test(value) && !NAMES_ANOTHER_PLACE.test(value);
}

/** Where a value holds clear secrets. `path` starts at the name of its parameter, and so does each result. */
export function clearSecretsIn(value: Value | undefined, path: Path): Path[] {
  if (value === undefined || path.length > LIMITS.nesting + 1) return [];
  if (isScalar(value)) return isClearSecret(value, path) ? [path] : [];
  const entries: [string | number, Value][] = Array.isArray(value) ? [...value.entries()] : namedEntries(value);
  return entries.flatMap(([step, item]) => clearSecretsIn(item, [...path, step]));
}

export function holdsClearSecret(value: Value | undefined, path: Path): boolean {
  return clearSecretsIn(value, path).length > 0;
}

/** The rest of a path into a record or an ENC document, from the name of a parameter or class parameter down. */
export function fromParameter(path: Readonly<Path>): Path {
  const start = path.findIndex((step) => /^(?:(?:default_)?params|:?parameters|:?classes)$/.test(String(step)));
  if (start < 0) return [];
  const rest = path.slice(start + 1);
  // A class may stand in a list, and its name is no parameter.
  return String(path[start]).endsWith('classes') ? rest.slice(typeof rest[0] === 'number' ? 2 : 1) : rest;
}
