import { changedExact } from '../codec/exact-text.ts';
import type { Path } from '../errors/problem.ts';
import { asciiOnly, escapeCodeUnit, printable } from '../text/display.ts';
import { sameValue } from '../values/compare.ts';
import { isJsonObject, type Json, type JsonObject } from '../values/json.ts';
import { entriesOf, hashOf, isScalar, plainOf, type Value } from '../values/value.ts';
import { yamlValue } from '../values/yaml-writer.ts';
import { blankOf, withBlank } from './blanks.ts';
import type { Secret } from './key-values.ts';

// Blanks a secret that was stored by mistake, in records and in the texts that quote it.

/** A shorter secret is in other values by chance, so it counts only as a whole value under the same name. */
const SHORTEST_PART = 6;
/** Marks and gate results cut a long value short, and add three dots. This much of a secret before them counts. */
const SHORTEST_START = 3;
const VALUE_FIELDS = ['params', 'default_params', 'classes', 'match'];
const TEXT_FIELDS = ['description', 'override_reason'];

/** Lists the ways in which plans, marks and gate results of any release write a text, the longest first. */
function spellingsOf(text: string): string[] {
  const quoted = [JSON.stringify(text), yamlValue(text)].map((each) => each.replace(/^"(.*)"$/s, '$1'));
  const spellings = [text, ...quoted].flatMap((each) => [each, printable(each), asciiOnly(each)]);
  return [...new Set(spellings)].sort((a, b) => b.length - a.length);
}

function withoutCutOff(text: string, spelling: string, blank: string): string {
  const pieces = text.split(/(?=\.\.\.(?!\.))/);
  const blanked = pieces.slice(0, -1).map((piece) => {
    for (let length = Math.min(piece.length, spelling.length); length >= SHORTEST_START; length--) {
      if (piece.endsWith(spelling.slice(0, length))) return piece.slice(0, -length) + blank;
    }
    return piece;
  });
  return blanked.join('') + pieces.at(-1);
}

/** One parameter, class parameter or other field of a row, with its new value. */
export interface Edit {
  path: Path;
  value: Json;
}

export class Redactor {
  /** Each text has its own blank, so the history still shows where the value changed. The longest text comes first. */
  private readonly blanks: Map<string, string>;

  constructor(private readonly secrets: Pick<Secret, 'name' | 'text'>[]) {
    const texts = [...new Set(secrets.map(({ text }) => text))];
    const entries = texts.map((text, index): [string, string] => [text, blankOf(index + 1)]);
    this.blanks = new Map(entries.sort(([a], [b]) => b.length - a.length));
  }

  get size(): number {
    return this.blanks.size;
  }

  /** Any row that holds a secret has one of these in its JSON, however the secret is quoted there. */
  get needles(): string[] {
    const longestRun = (text: string): string =>
      (text.match(/[A-Za-z0-9]+/g) ?? []).reduce((a, b) => (b.length > a.length ? b : a), '');
    return [...new Set([...this.blanks.keys()].map(longestRun))];
  }

  /** Lists the edits that blank the secrets in a row of a node, role or group, or in a row of its history. */
  editsOf(row: JsonObject | null): Edit[] {
    const parts = Object.entries(row ?? {}).flatMap(([field, value]): Edit[] => {
      if (field === 'exact' || TEXT_FIELDS.includes(field)) return [{ path: [field], value }];
      return VALUE_FIELDS.includes(field) ? this.parts([field], value, field === 'classes' ? 2 : 1) : [];
    });
    return parts.flatMap(({ path, value }) => {
      const isExact = path[0] === 'exact' && typeof value === 'string';
      const blanked = isExact ? this.inExact(value) : plainOf(this.inValue(value, String(path.at(-1))));
      return sameValue(blanked, value) ? [] : [{ path, value: blanked }];
    });
  }

  /** Blanks the secrets in a line of a plan or a message. A short secret counts only if `about` contains its name. */
  inText(text: string, about = text): string {
    let result = text;
    for (const [secret, blank] of this.blanks) {
      const isShort = secret.length < SHORTEST_PART;
      if (isShort && !this.secrets.some((each) => each.text === secret && about.includes(each.name))) continue;
      for (const spelling of spellingsOf(secret)) {
        const found = isShort ? new RegExp(`(?<!\\w)${spelling.replace(/\W/g, escapeCodeUnit)}(?!\\w)`, 'g') : spelling;
        result = withBlank(result, found, blank);
        if (!isShort) result = withoutCutOff(result, spelling, blank);
      }
    }
    return result;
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

  private inString(text: string): string {
    const long = [...this.blanks].filter(([secret]) => secret.length >= SHORTEST_PART);
    return long.reduce((rest, [secret, blank]) => withBlank(rest, secret, blank), text);
  }

  private inValue(value: Value, name: string): Value {
    if (Array.isArray(value)) return value.map((item) => this.inValue(item, name));
    if (!isScalar(value)) return hashOf(entriesOf(value).map(([key, item]) => [key, this.inValue(item, String(key))]));
    if (value === null || typeof value === 'boolean') return value;
    const text = String(plainOf(value));
    if (this.secrets.some((secret) => secret.text === text && secret.name === name)) return this.blanks.get(text) ?? '';
    const blanked = this.inString(text);
    return blanked === text ? value : blanked;
  }
}
