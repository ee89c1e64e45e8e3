import type { Path } from '../errors/problem.ts';
import { hasSecretName, mayNameSecret, VALUE_NOT_SHOWN } from '../errors/secret-names.ts';
import { withoutEscapes } from '../text/escapes.ts';
import { bareAt, matchFrom, quotedAt, type SettingValue, withoutPercents } from './setting-values.ts';
import { settingAt } from './settings.ts';
import { ENCRYPTED, FILLED_IN, isStandIn } from './stand-ins.ts';

// Finds the clear secrets inside a text, such as a configuration file or a command line, in time linear in its length.

export interface TextSecret {
  /** The name of its setting. A secret that is known by its form has none. */
  name?: string;
  /** The secret without its quotes and escapes. */
  text: string;
  /** The secret as its own syntax spells it. */
  written: string;
}

/** Each level of strings in strings, or of maps under a secret's name, takes one more pass over the text. */
const DEEPEST = 8;
const NAME_OR_QUOTE = /\w[\w.-]*(?:::[\w.-]+){0,20}(?: key\b)?|\\?"/g;
const SECRET_FORM = new RegExp(
  [
    /-----BEGIN [A-Z ]{0,40}PRIVATE KEY(?: BLOCK)?-{0,5}(?<key>)/,
    // A URL has either an @ in its user's name, or a / in its password.
    /\w:\/\/(?:[^\s/:@"[]{0,200}:|[^\s/:"]{1,200}:(?![^\s@/]{0,200}\/))(?!\d{1,5}['",?#;/])(?<inUrl>[^\s@"]{1,200})@/,
    /\w:([^\s@"]{1,200})@(?:tcp|unix)\(/,
    /[Aa]uthorization["']?: ?["']?(?:Bearer|Basic) ([\w+/=.~-]{6,})/,
    /\bcurl [^\n]{0,200}?(?<= )(?:-u|--user) ["']?[^\s:]{1,200}:([^\s"']{1,200})/,
    /\b(?:mysql|mariadb)[\w-]{0,20} [^\n|;&]{0,200}?(?<= )-p["']?([^\s"']{1,200})/,
    /\b(gh[pousr]_\w{36}|github_pat_\w{22,200}|glpat-[\w-]{20,200})/,
    // `eyaml edit` and `eyaml decrypt` show a secret like this.
    /\bDEC(?:\(\d{1,9}\))?::\w{1,20}\[([^\]]{1,200})/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'g',
);

/** A cheap test for those of the forms that have no secret's name in them. */
const MAY_HAVE_FORM = /@|curl |mysql|mariadb|gh[pousr]_|github_pat_|glpat-|DEC[(:]/;

/** A text without this is a plain word, and holds no secret. JavaScript and Postgres read this expression alike. */
export const BEYOND_A_WORD = '[^A-Za-z0-9.-]|glpat-';

/** Says whether a text may be the secret that a setting of this name is given. */
export function isSecretSetting(name: string, text: string): boolean {
  if (isStandIn(text.trim()) || text.includes('ENC[') || matchFrom(FILLED_IN, text, 0)) return false;
  // A small number is a count or a time, as in Corosync's `token: 3000`, unless it is one password.
  return !/^-?\d{1,5}$/.test(text) || (/(?:pass(?:w|word|wd)?|pwd?)$/i.test(name) && text.length > 2);
}

function* secretsByForm(text: string): Generator<TextSecret> {
  let found = matchFrom(SECRET_FORM, text, 0);
  while (found) {
    const { key, inUrl } = found.groups ?? {};
    const written = found.slice(1).find(Boolean) ?? '';
    let end = found.index + found[0].length;
    if (key !== undefined) {
      const body = bareAt(text, end, /-----|"/g);
      yield { text: body.text, written: body.written };
      end = body.end;
    } else if (isSecretSetting('password', written)) {
      yield { text: inUrl ? withoutPercents(inUrl) : written, written };
    }
    found = matchFrom(SECRET_FORM, text, end);
  }
}

/** The items of a list without any map in it, or the lines of a YAML scalar. */
function* itemsOf(list: string): Generator<SettingValue> {
  let next = matchFrom(/(?!- )[^\s,]/g, list, 0);
  while (next) {
    // A quote that is never closed takes the rest, so that the rest is searched only once.
    const item = quotedAt(list, next.index) ?? bareAt(list, next.index, /["']/.test(next[0]) ? /$/g : /[\n,]/g);
    if (!item.written.startsWith('#')) yield item;
    next = matchFrom(/(?!- )[^\s,]/g, list, item.end);
  }
}

function* secretsOfSetting(name: string, value: SettingValue, within: Path, depth: number): Generator<TextSecret> {
  const isMap = value.isCollection && /["']\s?:|:(?:\s|$)|\s=|=>/.test(value.text);
  if (isMap && depth < DEEPEST) {
    yield* secretsIn(value.text, [...within, name], depth + 1);
    return;
  }
  for (const { text, written } of value.isCollection && !isMap ? itemsOf(value.text) : [value]) {
    if (isSecretSetting(name, text)) yield { name, text, written };
  }
}

/** Reads a string in double quotes, as far as its line goes. One that opens with `\"` goes to the end of the line. */
function stringAt(text: string, start: number): SettingValue {
  return text[start] === '"' ? bareAt(text, start + 1, /\n|"(?<=[^\\](?:\\\\)*")/g) : bareAt(text, start, /\n/g);
}

/** `within` has the names of the maps of secrets that the text stands in. */
function* secretsIn(text: string, within: Path, depth: number): Generator<TextSecret> {
  let endOfString = -1;
  let found = matchFrom(NAME_OR_QUOTE, text, 0);
  while (found) {
    const { 0: name, index: start } = found;
    let end = start + name.length;
    if (!name.endsWith('"')) {
      const value = hasSecretName([...within, name]) ? settingAt({ text, name, start, end }) : undefined;
      if (value) {
        yield* secretsOfSetting(name, value, within, depth);
        end = Math.max(end, value.end);
      }
    } else if (end - 1 > endOfString) {
      const string = stringAt(text, start);
      endOfString = string.end;
      if (depth < DEEPEST && string.written.includes('\\')) {
        yield* secretsIn(withoutEscapes(string.written), [], depth + 1);
        end = string.end;
      }
    }
    found = matchFrom(NAME_OR_QUOTE, text, end);
  }
  yield* secretsByForm(text);
}

/** A cheap test that rules out nearly every name and text. No secret is found without one that passes it. */
export function hintsAtSecret(text: string): boolean {
  return mayNameSecret(text) || MAY_HAVE_FORM.test(text);
}

/** A setting counts under the same names as a key does. The forms of `SECRET_FORM` always count. */
export function* secretsInText(text: string): Generator<TextSecret> {
  if (hintsAtSecret(text)) yield* secretsIn(text.replace(ENCRYPTED, 'ENC[]'), [], 0);
}

/** A text with more secrets than this is hidden as a whole, since each takes a pass over it. */
const MOST_MASKED = 20;

/** The text with a placeholder for each secret, or the placeholder alone if one of them cannot be cut out. */
export function withSecretsMasked(text: string): string {
  const spellings = Array.from(secretsInText(text), ({ written }) => written);
  if (spellings.length > MOST_MASKED || !spellings.every((its) => its && text.includes(its))) return VALUE_NOT_SHOWN;
  return spellings
    .sort((a, b) => b.length - a.length)
    .reduce((rest, spelling) => rest.replaceAll(spelling, VALUE_NOT_SHOWN), text);
}
