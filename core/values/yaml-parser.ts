import type { Event, ScalarEvent } from 'js-yaml';
import { EVENT_ID, getScalarValue, parseEvents, SCALAR_STYLE, YAMLException } from 'js-yaml';
import { LIMITS } from '../errors/limits.ts';
import { quote } from '../text/display.ts';
import { oneLineEvents } from './yaml-one-line.ts';

// YAML text as js-yaml's events. Its loader cannot serve here: it gives no lines, stops at the first repeated key,
// and loses the order and the types of keys.

export class YamlError extends Error {
  readonly line: number;

  constructor(message: string, line: number) {
    super(message);
    this.line = line;
  }
}

/** Returns a function from an offset in `source` to its line, counted from 1. */
export function lineFinder(source: string): (offset: number) => number {
  let starts: number[] | undefined;
  return (offset) => {
    starts ??= [0, ...Array.from(source.matchAll(/\r\n?|\n/g), (match) => match.index + match[0].length)];
    let low = 0;
    let high = starts.length;
    while (high - low > 1) {
      const middle = (low + high) >> 1;
      if ((starts[middle] ?? 0) <= offset) low = middle;
      else high = middle;
    }
    return low + 1;
  };
}

export interface ParsedYaml {
  /** The text that the events point into. It has the same lines as the text that was given. */
  source: string;
  events: Event[];
  lineAt: (offset: number) => number;
}

/** This leaves room for the deepest value that can be stored, wherever in a file it stands. */
export const MAX_DEPTH = LIMITS.nesting + 16;
/** Each fix of spacing costs another pass over the text. This bounds the characters of all passes together. */
const MAX_REPARSED = 50_000_000;

/**
 * Fixes the spacing that js-yaml refuses and Ruby's parser takes: a line inside brackets or
 * quotes that is not indented, a tab between two tokens, and a comment that touches a quote or bracket.
 */
function withSpacingFixed(source: string, { reason, mark }: YAMLException): string | undefined {
  const { position = 0, column = 0 } = mark ?? {};
  const above = source.slice(0, position - column);
  const before = source.slice(position - column, position);
  const rest = source.slice(position);
  if (rest === '') return undefined;
  if (before.trim() === '') return reason === 'deficient indentation' ? `${above}        ${before}${rest}` : undefined;
  if (rest.startsWith('#') && /["'\]}]$/.test(before)) return `${above}${before} ${rest}`;
  // Tabs are replaced only after the key and right before the error, because any other may be inside a scalar.
  const fixed = before.replace(/^ *(?:- +)*[\w:./-]+:[ \t]+|(?<![ \t])[ \t]+$/g, (space) =>
    space.replaceAll('\t', ' '),
  );
  return fixed === before ? undefined : above + fixed + rest;
}

/** JSON is YAML, so this parses it too. With `likeRuby`, spacing may be as loose as Ruby allows. */
export function parseYaml(text: string, { likeRuby = false } = {}): ParsedYaml {
  for (let [source, reparsed] = [text, 0]; ; reparsed += source.length) {
    try {
      const events = oneLineEvents(source, LIMITS.nesting) ?? parseEvents(source, { maxDepth: MAX_DEPTH });
      return { source, events, lineAt: lineFinder(source) };
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      const next = likeRuby && reparsed < MAX_REPARSED ? withSpacingFixed(source, error) : undefined;
      if (next === undefined) throw new YamlError(error.reason, lineFinder(source)(error.mark?.position ?? 0));
      source = next;
    }
  }
}

/** Ruby's parser takes these for line breaks, and js-yaml does not. */
const RUBY_LINE_BREAK = /[\u0085\u2028\u2029]/;

/** js-yaml drops the empty lines after an escaped line break, and Ruby keeps them. */
function doubleQuotedInRuby(written: string, event: ScalarEvent): string {
  const escaped = written.replace(/\\\\|\\\r?\n((?:[ \t]*\r?\n)+)/g, (match, emptyLines?: string) =>
    emptyLines ? `${'\\n'.repeat(emptyLines.split('\n').length - 1)}\\\n` : match,
  );
  return getScalarValue(escaped, { ...event, valueStart: 0, valueEnd: escaped.length });
}

/** Returns the text of a scalar as Ruby's parser reads it, and throws if Ruby would not read one scalar there. */
export function textInRuby(source: string, event: ScalarEvent, inBrackets: boolean): string {
  const written = source.slice(event.valueStart, event.valueEnd);
  if (RUBY_LINE_BREAK.test(written)) {
    throw new Error('Ruby takes U+0085, U+2028 and U+2029 for line breaks; write them as escapes in double quotes');
  }
  if (event.style === SCALAR_STYLE.DOUBLE_QUOTED && written.includes('\n')) return doubleQuotedInRuby(written, event);
  const text = getScalarValue(source, event);
  if (event.style === SCALAR_STYLE.PLAIN && inBrackets && /^[:?]/.test(text)) {
    throw new Error(`inside brackets, Ruby does not read ${quote(text)} as one scalar; put it in quotes`);
  }
  // js-yaml ends a block scalar with a line break even where the file has none.
  const isBlock = event.style === SCALAR_STYLE.LITERAL_BLOCK || event.style === SCALAR_STYLE.FOLDED_BLOCK;
  if (!isBlock || event.valueEnd < source.length) return text;
  const lastLine = written.split(/[\r\n]/).at(-1) ?? '';
  return lastLine.length > event.indent ? text.replace(/\n$/, '') : text;
}

/**
 * The keys of the map at the top of the first document, each with the keys of its value if that is a map too.
 * It reads no further than a map under the key `last`.
 */
export function outlineOf({ source, events }: ParsedYaml, last: string): Map<string, string[] | undefined> | undefined {
  if (events[1]?.type !== EVENT_ID.MAPPING) return undefined;
  const outline = new Map<string, string[] | undefined>();
  /** How many keys and values each open collection has had. */
  const counts = [0];
  let key = '';
  for (let index = 2; counts.length > 0; index++) {
    const event = events[index] as Event;
    if (event.type === EVENT_ID.POP) {
      counts.pop();
      continue;
    }
    const depth = counts.length;
    const seen = counts[depth - 1] ?? 0;
    counts[depth - 1] = seen + 1;
    if (depth <= 2 && seen % 2 === 0 && event.type === EVENT_ID.SCALAR) {
      if (depth === 1) key = getScalarValue(source, event);
      else outline.get(key)?.push(getScalarValue(source, event));
    } else if (depth === 1) {
      outline.set(key, event.type === EVENT_ID.MAPPING ? [] : undefined);
      if (key === last && event.type === EVENT_ID.MAPPING) break;
    }
    if (event.type === EVENT_ID.MAPPING || event.type === EVENT_ID.SEQUENCE) counts.push(0);
  }
  return outline;
}
