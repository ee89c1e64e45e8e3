import type { EncAnswer } from '../classify/enc-answer.ts';
import { hasSecretName, VALUE_NOT_SHOWN } from '../errors/secret-names.ts';
import { COMPUTED_PARAMETERS } from '../validate/values.ts';
import { holdsClearSecret } from '../values/clear-secrets.ts';
import { differingEntries, type ValueDifference } from '../values/compare.ts';
import { secretsInText, withSecretsMasked } from '../values/text-secrets.ts';
import { entriesOf, isScalar, type Value } from '../values/value.ts';

// Keeps what a catalog marks as sensitive out of a report, also where it stands unmarked: in the ENC's parameter, in a
// class parameter, in a title or in an error.

/** Shorter text is in too many values by chance, so it counts only as a whole value. */
const SHORTEST_PART = 4;
export const REDACTED = '[sensitive]';

/** The secrets that a compile has handled. */
export interface MarkedSecrets {
  /** The texts inside sensitive values. */
  secrets: string[];
  /** The texts that Hiera has decrypted or taken from a store, and that a manifest has unwrapped. */
  decrypted: string[];
}

/** A shorter line or word of a secret is in too many values by chance. */
const SHORTEST_WORD = 6;
const WORD = /[^\s:;,=@/|&?"'<>()[\]{}]+/g;
/** What follows the name of a setting, or the scheme of a URL. */
const AFTER_A_NAME = /^(?:["']?\s*(?:= *[^=\s]|: )|":|:\/\/)/;

/** A manifest may split a secret or indent it, so its lines and words count too, unless `inClear` has them. */
export function withParts(secrets: string[], inClear: string): string[] {
  const known = inClear.toLowerCase();
  const parts = [...new Set(secrets)]
    .flatMap((secret) => secret.split('\n'))
    .flatMap((line) => [
      line.trim(),
      ...Array.from(line.matchAll(WORD)).flatMap(({ 0: word, index }) =>
        AFTER_A_NAME.test(line.slice(index + word.length)) ? [] : word,
      ),
    ]);
  return [...secrets, ...parts.filter((part) => part.length >= SHORTEST_WORD && !known.includes(part.toLowerCase()))];
}

function textsIn(value: Value | undefined): string[] {
  if (value === undefined || value === null || typeof value === 'boolean') return [];
  if (isScalar(value)) return [String(value)];
  return (Array.isArray(value) ? value : entriesOf(value).map(([, item]) => item)).flatMap(textsIn);
}

/** Quoting for a shell, for JSON or for SQL adds only quotes and backslashes, so those are ignored. */
function unquoted(text: string): string {
  return text.replace(/['"\\]/g, '');
}

function holds(text: string, secrets: string[]): boolean {
  const bareText = unquoted(text);
  return secrets.some((secret) => {
    const bareSecret = unquoted(secret);
    if (bareSecret.length < SHORTEST_PART) return bareSecret !== '' && bareText === bareSecret;
    return bareText.includes(bareSecret) || bareText.includes(unquoted(JSON.stringify(secret)));
  });
}

/** A secret is often marked as sensitive only after it is hashed, or not at all. */
export function isNamedLikeSecret(name: string): boolean {
  return hasSecretName([name]) || /pw$/i.test(name);
}

/** The Base64 of a shorter text could be in another by chance, and that of a longer one is a whole file's. */
const ENCODED_LENGTHS = { min: 8, max: 1000 };

/** A secret in upper or lower case, as it stands in a URL, and in the Base64 of a text that has it at any place. */
function encodedForms(secret: string): string[] {
  if (secret.length < ENCODED_LENGTHS.min || secret.length > ENCODED_LENGTHS.max) return [];
  const bytes = String.fromCharCode(...new TextEncoder().encode(secret));
  // Base64 takes three bytes at a time, so only whole groups of the secret's own bytes are spelled alike everywhere.
  const inBase64 = [0, 1, 2].map((start) => btoa(bytes.slice(start, bytes.length - ((bytes.length - start) % 3))));
  const inUrl = encodeURIComponent(secret.toWellFormed());
  return [
    secret.toUpperCase(),
    secret.toLowerCase(),
    ...inBase64,
    inUrl,
    inUrl.replaceAll('%20', '+'),
    encodeURI(secret.toWellFormed()),
  ];
}

function hasSecretKey(value: Value | undefined): boolean {
  if (value === undefined || isScalar(value)) return false;
  if (Array.isArray(value)) return value.some(hasSecretKey);
  return entriesOf(value).some(([key, item]) => isNamedLikeSecret(String(key)) || hasSecretKey(item));
}

/** Hides what only its form shows to be a secret, such as the value in `password = ...`. */
function withPatternsMasked(text: string): string {
  if (secretsInText(text).next().done) return text;
  const masked = withSecretsMasked(text);
  // The placeholder of a secret that is already hidden looks like a list of one secret.
  return masked.replaceAll(`[${VALUE_NOT_SHOWN}]`, REDACTED).replaceAll(VALUE_NOT_SHOWN, REDACTED);
}

function looksSecret({ key, before, after }: ValueDifference): boolean {
  return (
    isNamedLikeSecret(key) || [before, after].some((value) => hasSecretKey(value) || holdsClearSecret(value, [key]))
  );
}

function differingParameters(old: EncAnswer | undefined, next: EncAnswer): ValueDifference[] {
  const oldClasses = new Map(old?.classes);
  const nextClasses = new Map(next.classes);
  const ofClasses = [...new Set([...oldClasses.keys(), ...nextClasses.keys()])].flatMap((name) =>
    differingEntries(oldClasses.get(name) ?? {}, nextClasses.get(name) ?? {}),
  );
  return [...differingEntries(old?.parameters ?? {}, next.parameters), ...ofClasses];
}

export class Secrets {
  /** `examined` has the parameters that differ, and `parameters` has those of them that count as secret. */
  readonly examined: string[];
  readonly parameters: string[];
  private readonly texts: string[];

  /** `isAffected` says that a sensitive value changes. If no parameter appears in one, all that differ are secret. */
  constructor(marked: string[], old: EncAnswer | undefined, next: EncAnswer, isAffected: boolean) {
    const differing = differingParameters(old, next).filter(({ key }) => !COMPUTED_PARAMETERS.has(key));
    const textsOf = ({ before, after }: ValueDifference): string[] => [before, after].flatMap(textsIn);
    const showing = differing.filter((each) =>
      textsOf(each).some((text) => holds(text, marked) || marked.some((secret) => holds(secret, [text]))),
    );
    const named = differing.filter(looksSecret);
    // A secret that stays the same can still stand in a line that changes.
    const steady = differingParameters(undefined, next).filter(
      ({ key, after }) => typeof after === 'string' && holdsClearSecret(after, [key]),
    );
    const secret = showing.length === 0 && isAffected ? differing : [...showing, ...named];
    this.examined = differing.map(({ key }) => key);
    this.parameters = secret.map(({ key }) => key);
    const plain = [...marked, ...[...secret, ...steady].flatMap(textsOf)];
    this.texts = [...new Set([...plain, ...plain.flatMap(encodedForms)])].sort((a, b) => b.length - a.length);
  }

  /** If a secret is quoted in a way that cannot be cut out, its line is hidden, or else the whole text. */
  redact(text: string): string {
    if (!holds(text, this.texts)) return withPatternsMasked(text);
    const long = this.texts.filter(({ length }) => length >= SHORTEST_PART);
    const hasSecret = (part: string): boolean => part.split(REDACTED).some((its) => holds(its, this.texts));
    const cut = long.reduce((rest, secret) => rest.flatMap((piece) => piece.split(secret)), [text]).join(REDACTED);
    const lines = cut
      .split('\n')
      .map((line) => (hasSecret(line) ? REDACTED : line))
      .join('\n');
    return hasSecret(lines) ? REDACTED : withPatternsMasked(lines);
  }
}
