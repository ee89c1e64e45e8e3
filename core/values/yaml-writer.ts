import { escapeCodeUnit } from '../text/display.ts';
import type { Hash, Scalar, Value } from './value.ts';
import { entriesOf, Float, isHash, isInteger, isScalar, RubySymbol } from './value.ts';

// Our own emitter, because every YAML library leaves some strings bare that Ruby's Psych then retypes:
// `80,443` becomes 80443, `::1` a symbol, `yEs` true, and a date fails the whole document.

/**
 * The reader that a text is written for. `ruby` gets only ASCII, because under `LC_ALL=C` Puppet can take other bytes for invalid.
 * `encapic` is a Ruby reader too, or else a parser that undoes no escapes.
 */
export type Reader = 'person' | 'ruby' | 'encapic' | 'inventory';

const HARMLESS_BARE = /^[A-Za-z](?:[\w./:-]*[\w./-])?$/;
const HARMLESS_QUOTED = /^[ !#-[\]-~]*$/;
const KEYWORD = /^(?:y|n|yes|no|on|off|true|false|null)$/i;
const NEEDS_ESCAPE = /[\p{Cc}\u2028\u2029\ufeff\ufffe\uffff]/gu;
const BEYOND_ASCII = /[^ -~]/gu;
/** YAML does not allow these in a bare scalar on one line. */
const NOT_BARE = /^(?:[\s:,[\]{}#&*!|>'"%@`]|[-?] )|: | #|[:\s]$|\t/;
/** A parser looks only 1,024 characters ahead for the colon, unless a question mark announces the key. */
const LONGEST_UNANNOUNCED_KEY = 1000;

function escapeCharacter(character: string): string {
  const code = character.codePointAt(0) ?? 0;
  return code > 0xffff ? `\\U${code.toString(16).padStart(8, '0')}` : escapeCodeUnit(character);
}

function quoted(text: string, reader: Reader): string {
  if (HARMLESS_QUOTED.test(text)) return `"${text}"`;
  const escaped = reader === 'ruby' ? BEYOND_ASCII : NEEDS_ESCAPE;
  if (/["\\]/.test(text) && !text.includes("'") && text.search(escaped) < 0) return `'${text}'`;
  return JSON.stringify(text).replace(escaped, escapeCharacter);
}

/** encapic strips one pair of quotes and undoes no escapes, so this finds a spelling without escapes if YAML has one. */
function unescaped(text: string): string | undefined {
  if (text.replaceAll('\t', '').search(NEEDS_ESCAPE) >= 0) return undefined;
  if (!/["\\]/.test(text)) return `"${text}"`;
  if (!text.includes("'")) return `'${text}'`;
  return NOT_BARE.test(text) ? undefined : text;
}

/** Psych reads an exponent as a number only after a dot. */
export function yamlNumber(value: number): string {
  return String(value).replace(/^(-?\d)e/, '$1.0e');
}

/** Inside brackets, Psych's parser refuses a bare scalar that starts with a colon. */
function symbol({ name }: RubySymbol, reader: Reader, inFlow: boolean): string {
  const mayBeBare = reader === 'person' || (reader !== 'inventory' && !inFlow);
  return mayBeBare && /^\w+$/.test(name) ? `:${name}` : `!ruby/symbol ${quoted(name, reader)}`;
}

function scalar(value: Scalar, reader: Reader, inFlow: boolean): string {
  if (typeof value === 'string') {
    if (inFlow) return quoted(value, reader);
    if (HARMLESS_BARE.test(value) && !KEYWORD.test(value)) return value;
    return (reader === 'encapic' ? unescaped(value) : undefined) ?? quoted(value, reader);
  }
  if (typeof value === 'number') return yamlNumber(value);
  if (value instanceof RubySymbol) return symbol(value, reader, inFlow);
  return value instanceof Float && reader === 'inventory' ? `!!float ${value}` : String(value);
}

/** In an inventory, a bare key is an Integer or text. */
function keyTag(key: Scalar): string {
  if (key === null) return '!!null ';
  if (typeof key === 'boolean') return '!!bool ';
  return typeof key === 'number' && !isInteger(key) ? '!!float ' : '';
}

/** `indent` is the indentation of the line, and is undefined inside brackets. */
function keyWithColon(key: Scalar, reader: Reader, indent?: string): string {
  // Only a tag stops Psych from merging the key `<<`.
  if (key === '<<') return '!!str "<<":';
  const text = (reader === 'inventory' ? keyTag(key) : '') + scalar(key, reader, indent === undefined);
  if (text.length <= LONGEST_UNANNOUNCED_KEY) return `${text}:`;
  return `? ${text}${indent === undefined ? ' ' : `\n${indent}`}:`;
}

function flow(value: Value, reader: Reader): string {
  if (isScalar(value)) return scalar(value, reader, true);
  if (Array.isArray(value)) return `[${value.map((item) => flow(item, reader)).join(', ')}]`;
  const pairs = entriesOf(value).map(([key, item]) => `${keyWithColon(key, reader)} ${flow(item, reader)}`);
  return `{${pairs.join(', ')}}`;
}

/** Writes any value on one line. */
export function yamlValue(value: Value, reader: Reader = 'person'): string {
  return isScalar(value) ? scalar(value, reader, false) : flow(value, reader);
}

/** One entry of a block map, without the end of its line. */
export function yamlPair(key: Scalar, value: Value, reader: Reader, indent = ''): string {
  return `${indent}${keyWithColon(key, reader, indent)} ${yamlValue(value, reader)}`;
}

function hasEntries(value: Value): value is Hash {
  return isHash(value) && entriesOf(value).length > 0;
}

function itemLines(item: Value, indent: string): string[] {
  if (!hasEntries(item)) return [`${indent}- ${yamlValue(item, 'inventory')}`];
  const [first = '', ...rest] = yamlBlock(item, `${indent}  `);
  return [`${indent}- ${first.trimStart()}`, ...rest];
}

/** The lines of a hash as an inventory has it. Hashes inside it are block maps, and a list without any is one line. */
export function yamlBlock(hash: Hash, indent = ''): string[] {
  const inner = `${indent}  `;
  return entriesOf(hash).flatMap(([key, value]) => {
    const heading = (): string => indent + keyWithColon(key, 'inventory', indent);
    if (hasEntries(value)) return [heading(), ...yamlBlock(value, inner)];
    if (!Array.isArray(value) || !value.some(hasEntries)) return yamlPair(key, value, 'inventory', indent);
    return [heading(), ...value.flatMap((item) => itemLines(item, inner))];
  });
}
