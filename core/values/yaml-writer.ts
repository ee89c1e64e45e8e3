import { escapeCodeUnit } from '../text/display.ts';
import { isEmpty, isJsonObject, type Json, type JsonObject, sortedEntries } from './json.ts';

// Our own emitter, because every YAML library leaves some strings bare that Ruby's Psych then retypes:
// `80,443` becomes 80443, `::1` a symbol, `yEs` true, and a date fails the whole document.

const HARMLESS_BARE = /^[A-Za-z](?:[\w./:-]*[\w./-])?$/;
const KEYWORD = /^(?:y|n|yes|no|on|off|true|false|null)$/i;
const NEEDS_ESCAPE = /[\p{Cc}\u2028\u2029\ufeff\ufffe\uffff]/gu;

function quoted(text: string): string {
  // encapic strips one pair of quotes and undoes no escapes, so take the quotes that need none.
  if (/["\\]/.test(text) && !text.includes("'") && text.search(NEEDS_ESCAPE) < 0) return `'${text}'`;
  return JSON.stringify(text).replace(NEEDS_ESCAPE, escapeCodeUnit);
}

export function yamlText(text: string): string {
  return HARMLESS_BARE.test(text) && !KEYWORD.test(text) ? text : quoted(text);
}

/** Psych reads an exponent as a number only after a dot. */
export function yamlNumber(value: number): string {
  return String(value).replace(/^(-?\d)e/, '$1.0e');
}

/** Writes refuse the key `<<`, but psql can store it, and only a tag stops Psych from merging it. */
function yamlKey(key: string, write: (text: string) => string): string {
  return key === '<<' ? '!!str "<<"' : write(key);
}

/** The one key of a stand-in for a scalar that is written as it came. No stored key can hold U+0000. */
export const VERBATIM = '\0verbatim';

function flow(value: Json): string {
  if (typeof value === 'string') return quoted(value);
  if (typeof value === 'number') return yamlNumber(value);
  if (Array.isArray(value)) return `[${value.map(flow).join(', ')}]`;
  if (!isJsonObject(value)) return String(value);
  if (VERBATIM in value) return String(value[VERBATIM]);
  const pairs = sortedEntries(value).map(([key, item]) => `${yamlKey(key, quoted)}: ${flow(item)}`);
  return `{${pairs.join(', ')}}`;
}

/** Any value on one line. */
export function yamlValue(value: Json): string {
  return typeof value === 'string' ? yamlText(value) : flow(value);
}

export function yamlPair(key: string, value: Json): string {
  return `${yamlKey(key, yamlText)}: ${yamlValue(value)}`;
}

/** The lines of a map in its own key order. Maps inside it are block maps; lists stay on one line. */
export function yamlBlock(object: JsonObject, indent = ''): string[] {
  return Object.entries(object).flatMap(([key, value]) =>
    isJsonObject(value) && !isEmpty(value)
      ? [`${indent}${yamlKey(key, yamlText)}:`, ...yamlBlock(value, `${indent}  `)]
      : [indent + yamlPair(key, value)],
  );
}
