import { EVENT_ID, type Event, getScalarValue, parseEvents, YAMLException } from 'js-yaml';
import { LIMITS } from '../errors/limits.ts';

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
    let [low, high] = [0, starts.length];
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

/** Enough for the deepest value that can be stored, in its place in any file. */
export const MAX_DEPTH = LIMITS.nesting + 16;
/** Each inserted space costs another pass over the text. This bounds the characters of all passes together. */
const MAX_REPARSED = 50_000_000;

/** The text with the spaces added whose lack js-yaml complains of, and Ruby's parser does not. */
function withSpacesAdded(source: string, { reason, mark }: YAMLException): string | undefined {
  const position = mark?.position ?? 0;
  const isComment = source[position] === '#' && /["'\]}]/.test(source[position - 1] ?? '');
  const isUnderIndented = reason === 'deficient indentation' && position < source.length;
  if (!isComment && !isUnderIndented) return undefined;
  const place = isComment ? position : position - (mark?.column ?? 0);
  return `${source.slice(0, place)}        ${source.slice(place)}`;
}

/** JSON is YAML, so this parses it too. With `likeRuby`, the lines inside brackets or quotes may have any indentation. */
export function parseYaml(text: string, { likeRuby = false } = {}): ParsedYaml {
  for (let [source, reparsed] = [text, 0]; ; reparsed += source.length) {
    try {
      return { source, events: parseEvents(source, { maxDepth: MAX_DEPTH }), lineAt: lineFinder(source) };
    } catch (error) {
      if (!(error instanceof YAMLException)) throw error;
      const next = likeRuby && reparsed < MAX_REPARSED ? withSpacesAdded(source, error) : undefined;
      if (next === undefined) throw new YamlError(error.reason, lineFinder(source)(error.mark?.position ?? 0));
      source = next;
    }
  }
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
