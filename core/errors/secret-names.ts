import type { Path } from './problem.ts';

// Recognises the name of a secret, and keeps a value of that name out of errors and warnings.

const SECRET_WORD = new RegExp(
  [
    /(?:vault|approle) secret id\b|erlang cookie\b/,
    /(?:(?<!\bno ?)pass(?:word|wd|phrase)|(?<!(?:pull|existing) )secret|(?!(?<=server )tokens)token|credential)s?\b/,
    /(?:secret|tsig|private|priv|api|access|auth|encryption|signing|ssl|tls|shared|gossip|master|licen[cs]e) ?keys?\b/,
    /\b(?:(?:root|bind|admin|db)?pw|pwd|psk|masterauth|(?:snmp|r[ow]) ?community)\b/,
    /(?<!(?:proxy|cgi|wsgi) )\b(?:db|root|admin|require|store|key)?pass$/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
);
/** After a secret's word, these words mean a setting about the secret, as in `password_file` or `token_ttl`. */
const DESCRIBING_WORD =
  /\b(?:files?|path|dir|names?|url|uri|endpoint|ttl|timeout|lifetime|length|len|size|min|max|age|days|expir\w*|auth|authentication|encryption|type|policy|id|algo\w*|method|enabled?|required|backend|store|provider|engine|namespace|mount|user|username|host|server|port|owner|group|mode|ref|command|cmd|header|prompt|format|version|stdin|tries|retries|attempts|count|limit|interval|history|complexity)\b/;

export const VALUE_NOT_SHOWN = '(not shown)';

function wordsOf(name: string): string {
  return name
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .replace(/[^a-zA-Z]+/g, ' ')
    .trim()
    .toLowerCase();
}

/** This cheap test rules out nearly every name, and most texts. */
export function mayNameSecret(text: string): boolean {
  return /pass|pw|psk|secret|token|key|cred|auth|commun|cookie/i.test(text);
}

/** `isWithin` says that the name is a key in a hash of secrets. */
function namesSecret(name: string, isWithin: boolean): boolean {
  if (!isWithin && !mayNameSecret(name)) return false;
  const words = wordsOf(name);
  const match = [...words.matchAll(SECRET_WORD)].at(-1);
  return (
    (isWithin || match !== undefined) &&
    !DESCRIBING_WORD.test(match ? words.slice(match.index + match[0].length) : words)
  );
}

/** `path` starts at the name of the parameter. */
export function hasSecretName(path: Path): boolean {
  return path.reduce<boolean>((is, step) => (typeof step === 'number' ? is : namesSecret(step, is)), false);
}

/** Cuts a path into a record or an ENC document down to the part from the parameter's name on. */
export function fromParameter(path: Readonly<Path>): Path {
  const start = path.findIndex((step) => /^(?:(?:default_)?params|:?parameters|:?classes)$/.test(String(step)));
  if (start < 0) return [];
  const rest = path.slice(start + 1);
  // A class may stand in a list, and its name is no parameter.
  return String(path[start]).endsWith('classes') ? rest.slice(typeof rest[0] === 'number' ? 2 : 1) : rest;
}

export function isAtSecret(path: Readonly<Path>): boolean {
  return hasSecretName(fromParameter(path));
}

/** Returns `text`, or a placeholder if the value at `path` is a secret. */
export function unlessSecret(path: Readonly<Path>, text: string): string {
  return isAtSecret(path) ? VALUE_NOT_SHOWN : text;
}

/** Hides every double-quoted part of a message if the value at `path` is a secret. */
export function withoutQuotedSecret(path: Readonly<Path>, message: string): string {
  return message.replace(/"(?:[^"\\]|\\.)*"/g, (quoted) => unlessSecret(path, quoted));
}
