import { wildcardTest } from '../text/wildcard.ts';
import { isHash, isScalar, namedEntries, type Value } from '../values/value.ts';
import { readYaml } from '../values/yaml-reader.ts';
import { readAsPsych } from '../values/yaml-scalars.ts';
import { yamlValue } from '../values/yaml-writer.ts';

// Reads a term of a search. It is typed, or copied from a page, from `explain` or from an ENC document. So it can have
// several readings: `ou=hosts` is the parameter `ou` with the value `hosts`, and also a value of any parameter.

/**
 * How a value is asked for. A `pattern` has wildcards, and a `text` has none. Both are compared with scalars.
 * `printed` is a whole list or hash on one line, and `start` is the start of any value that was printed cut short.
 */
interface Spelling {
  kind: 'pattern' | 'text' | 'printed' | 'start';
  text: string;
}

export interface Reading {
  /** A pattern. The parameter of a class is named as in Hiera: `ntp::server`. */
  name: string;
  /** In a line such as `server: x`, the name may also be the key of a hash or of a class. */
  isLine?: boolean;
  /** Whether the name may be that of a class, the role, the environment or a parameter that encapi adds. */
  isBeyondParameters?: boolean;
  spellings: Spelling[];
}

export const ANY = '*';

/** No value is printed cut shorter than this. */
const CUT_SHORT = /^(.{30,})\.\.\.$/s;
/** A line of a list or of a change starts with a sign. */
const SIGN = /^[-+~] +/;
const SOURCE = / from (?:node|role|encapi|(?:role|group) \S+)$/;
const ASSIGNMENT = /^(?:\$(?:::)?)?([\w.:*-]*?)\s*(=|: )(.*)$/s;
const QUOTED_KEY = /^("(?:[^"\\]|\\.)*"|'[^']*'): (.*)$/s;
/** A field as `explain` and the history show it, and the rest of its row. */
const FIELD =
  /^(?:own |unsent )?(?:(?:default_)?params\.([\w.:-]+?)|classes\.([\w:]+?)(?:\.([\w-]+))?|(role|environment))(?::?\s+|=)(\S.*)$/s;
const COLUMN_GAP = /\t| {2,}/g;
/** A value may have gaps of its own, so its column may end at any of the first few. */
const TRIED_GAPS = 8;
const CLASS_NAME = /^[a-z]\w*(?:::\w+)*$/;

/** The value of a text that YAML reads otherwise than as itself. */
function unquoted(text: string): Value | undefined {
  if (!/^["'[{:!]/.test(text)) return undefined;
  try {
    return readYaml(text.replace(/,$/, ''), { bare: readAsPsych, bareKey: readAsPsych, likeRuby: true })[0];
  } catch {
    // What is not YAML is still searched for as it was typed.
    return undefined;
  }
}

function spellingsOf(typed: string): Spelling[] {
  return [...new Set([typed.trim(), typed.replace(SOURCE, '').trim()])].flatMap((text) => {
    const spellings: Spelling[] = [{ kind: text.includes(ANY) ? 'pattern' : 'text', text }];
    const value = unquoted(text);
    if (value !== undefined)
      spellings.push(
        isScalar(value) ? { kind: 'text', text: String(value) } : { kind: 'printed', text: yamlValue(value) },
      );
    const start = text.match(CUT_SHORT)?.[1];
    return start === undefined ? spellings : [...spellings, { kind: 'start', text: start }];
  });
}

function classReading(name: string): Reading {
  return { name, isBeyondParameters: true, spellings: spellingsOf(ANY) };
}

function fieldReadings(line: string): Reading[] {
  const [, parameter, className, key, ofNode, rest] = line.match(FIELD) ?? [];
  // `role=web` asks for a parameter.
  if (rest === undefined || line.startsWith(`${ofNode}=`)) return [];
  if (className && !key) return [classReading(className)];
  const name = parameter ?? ofNode ?? `${className}::${key}`;
  const columns = [...rest.matchAll(COLUMN_GAP)].slice(0, TRIED_GAPS).map(({ index }) => rest.slice(0, index));
  const isBeyondParameters = ofNode !== undefined || name.startsWith('enc_');
  return [{ name, isBeyondParameters, spellings: [rest, ...columns].flatMap(spellingsOf) }];
}

function pairReadings(line: string): Reading[] {
  const [, quotedKey, ofQuotedKey = ''] = line.match(QUOTED_KEY) ?? [];
  if (quotedKey) return [{ name: String(unquoted(quotedKey)), isLine: true, spellings: spellingsOf(ofQuotedKey) }];
  const [, name, separator, value] = line.match(ASSIGNMENT) ?? [];
  if (name === undefined || value === undefined) return [];
  const isLine = separator !== '=';
  const mayBeClass = isLine && value.trimStart().startsWith('{');
  const isBeyondParameters = mayBeClass || name.startsWith('enc_');
  return [{ name: name || ANY, isLine, isBeyondParameters, spellings: spellingsOf(value) }];
}

export function isAnyValue({ spellings }: Reading): boolean {
  return spellings.some(({ kind, text }) => kind === 'pattern' && text === ANY);
}

/** A node fits the term if it fits any of these. */
export function readingsOf(term: string): Reading[] {
  const whole = term.trim();
  const line = whole.replace(SIGN, '');
  const pairs = pairReadings(line);
  const named = [...pairs, ...fieldReadings(line)];
  // `rack=*` asks only whether `rack` is set.
  if (pairs.some(isAnyValue)) return named;
  const listedClass = line !== whole && CLASS_NAME.test(line) ? [classReading(line)] : [];
  return [...named, { name: ANY, spellings: [...new Set([whole, line])].flatMap(spellingsOf) }, ...listedClass];
}

function spellingTest({ kind, text }: Spelling): (value: Value) => boolean {
  if (kind === 'printed') return (value) => !isScalar(value) && yamlValue(value) === text;
  if (kind === 'start') return (value) => yamlValue(value).startsWith(text);
  const fits = kind === 'pattern' ? wildcardTest(text) : (its: string): boolean => its === text;
  return (value) => isScalar(value) && fits(String(value));
}

/** Whether a value, or any value inside it, passes the test. */
function someWithin(value: Value, test: (value: Value) => boolean): boolean {
  if (test(value)) return true;
  if (isScalar(value)) return false;
  return (Array.isArray(value) ? value : namedEntries(value).map(([, item]) => item)).some((item) =>
    someWithin(item, test),
  );
}

/** A list or hash fits if a value in it does. */
export function valueTest(reading: Reading): (value: Value) => boolean {
  if (isAnyValue(reading)) return () => true;
  const tests = reading.spellings.map(spellingTest);
  const fits = (value: Value): boolean => tests.some((test) => test(value));
  return (value) => someWithin(value, fits);
}

/** Gives the test of a parameter. */
export function readingTest(reading: Reading): (name: string, value: Value) => boolean {
  const nameFits = wildcardTest(reading.name);
  const valueFits = valueTest(reading);
  if (!reading.isLine) return (name, value) => nameFits(name) && valueFits(value);
  const hasEntry = (value: Value): boolean =>
    isHash(value) && namedEntries(value).some(([key, item]) => nameFits(key) && valueFits(item));
  return (name, value) =>
    ((nameFits(name) || name.endsWith(`::${reading.name}`)) && valueFits(value)) || someWithin(value, hasEntry);
}
