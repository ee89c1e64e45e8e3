import { changedExact } from '../codec/exact-text.ts';
import type { Path } from '../errors/problem.ts';
import { sameValue } from '../values/compare.ts';
import { isJsonObject, type Json, type JsonObject } from '../values/json.ts';
import { secretsInText } from '../values/text-secrets.ts';
import { entriesOf, hashOf, isScalar, plainOf, type Value } from '../values/value.ts';
import { blankOf, type Span, withBlanks } from './blanks.ts';
import { copiesIn, cutAtEnd, cutAtStart, type Search, SHORTEST_PART, whole } from './copies.ts';
import type { Secret } from './key-values.ts';

// Blanks a secret that was stored by mistake, in records and in the texts that quote it.

const VALUE_FIELDS = ['params', 'default_params', 'classes', 'match'];
const TEXT_FIELDS = ['description', 'override_reason', 'reason'];

type SecretAndBlank = [secret: string, blank: string];

/** All secrets are looked for before any is blanked, since the blank of one could cut another in two. */
function blanked(text: string, secrets: SecretAndBlank[], searches: Search[]): string {
  const spans = secrets.flatMap(([secret, blank]) =>
    copiesIn(text, secret, searches).map((span): [Span, string] => [span, blank]),
  );
  return withBlanks(text, spans);
}

/** A line such as `}` says nothing of its secret. */
function linesOf([secret, blank]: SecretAndBlank): SecretAndBlank[] {
  const lines = secret.includes('\n') ? secret.split('\n') : [];
  return lines.filter((line) => line.replace(/[^\p{L}\d]/gu, '').length > 2).map((line) => [line.trim(), blank]);
}

function longestRun(text: string): string {
  return (text.match(/[A-Za-z0-9]+/g) ?? []).reduce((a, b) => (b.length > a.length ? b : a), '');
}

/** One parameter, class parameter or other field of a row, with its new value. */
export interface Edit {
  path: Path;
  value: Json;
}

export class Redactor {
  /** Each text has its own blank, so the history still shows where the value changed. */
  private readonly blanks: Map<string, string>;
  /** Any row that holds a secret has one of these in its JSON, however the secret is quoted there. */
  readonly needles: string[];

  constructor(private readonly secrets: Pick<Secret, 'name' | 'text'>[]) {
    const texts = [...new Set(secrets.map(({ text }) => text))];
    const entries = texts.map((text, index): [string, string] => [text, blankOf(index + 1)]);
    this.blanks = new Map(entries);
    this.needles = [...new Set(texts.map(longestRun))];
  }

  get size(): number {
    return this.blanks.size;
  }

  /** Lists the edits that blank the secrets in the row of a record, or in a row of the history. */
  editsOf(row: JsonObject | null): Edit[] {
    const parts = Object.entries(row ?? {}).flatMap(([field, value]): Edit[] => {
      if (field === 'exact' || TEXT_FIELDS.includes(field)) return [{ path: [field], value }];
      return VALUE_FIELDS.includes(field) ? this.parts([field], value, field === 'classes' ? 2 : 1) : [];
    });
    return parts.flatMap(({ path, value }) => {
      const isExact = path[0] === 'exact' && typeof value === 'string';
      const edited = isExact ? this.inExact(value) : plainOf(this.inValue(value, String(path.at(-1))));
      return sameValue(edited, value) ? [] : [{ path, value: edited }];
    });
  }

  /** Blanks the secrets in a line of a plan or a message. A short secret counts only if `about` contains its name. */
  inText(text: string, about = text): string {
    return blanked(text, this.blanksFor(about), [whole, cutAtEnd]);
  }

  /** A diff of catalogs has each line of a secret by itself, and may cut a long line at both ends. */
  inDiffLine(text: string, about: string): string {
    const secrets = this.blanksFor(about);
    return blanked(text, [...secrets, ...secrets.flatMap(linesOf)], [whole, cutAtStart, cutAtEnd]);
  }

  inLines(text: string): string {
    return this.inText(text, '')
      .split('\n')
      .map((line) => this.inText(line))
      .join('\n');
  }

  private parts(path: Path, value: Json, depth: number): Edit[] {
    if (depth === 0 || !isJsonObject(value)) return [{ path, value }];
    return Object.entries(value).flatMap(([key, item]) => this.parts([...path, key], item, depth - 1));
  }

  private inExact(exact: string): string {
    return changedExact(exact, (fields) => this.inValue(fields, '')) ?? this.inText(exact);
  }

  private blanksFor(about: string): SecretAndBlank[] {
    const isNamed = (secret: string): boolean =>
      this.secrets.some(({ text, name }) => text === secret && about.includes(name));
    return [...this.blanks].filter(([secret]) => secret.length >= SHORTEST_PART || isNamed(secret));
  }

  /** A setting may have a short secret under its own name, or spell any secret as a URL or XML does. */
  private inString(text: string): string {
    if (!this.needles.some((needle) => text.includes(needle))) return text;
    const settings = [...secretsInText(text)].flatMap(({ name, text: secret, written }): SecretAndBlank[] => {
      const blank = this.blanks.get(secret);
      return blank && (secret.length >= SHORTEST_PART || this.isSecret(secret, name)) ? [[written, blank]] : [];
    });
    return blanked(text, [...this.blanksFor(''), ...new Map(settings)], [whole]);
  }

  private isSecret(text: string, name: string | undefined): boolean {
    return this.secrets.some((secret) => secret.text === text && secret.name === name);
  }

  private inValue(value: Value, name: string): Value {
    if (Array.isArray(value)) return value.map((item) => this.inValue(item, name));
    if (!isScalar(value)) return hashOf(entriesOf(value).map(([key, item]) => [key, this.inValue(item, String(key))]));
    if (value === null || typeof value === 'boolean') return value;
    const text = String(plainOf(value));
    if (this.isSecret(text, name)) return this.blanks.get(text) ?? '';
    const edited = this.inString(text);
    return edited === text ? value : edited;
  }
}
