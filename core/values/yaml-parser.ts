import type { Event, ScalarEvent } from 'js-yaml';
import { EVENT_ID, getScalarValue, parseEvents, YAMLException } from 'js-yaml';
import { LIMITS } from '../errors/limits.ts';
import { PackedEvents, simpleEvents } from './yaml-simple.ts';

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
  /** The text that the events point into. */
  source: string;
  /** They are packed if the text is simple. */
  events: Event[] | PackedEvents;
  lineAt: (offset: number) => number;
}

/** This leaves room for the deepest value that can be stored, wherever in a file it stands. */
export const MAX_DEPTH = LIMITS.nesting + 16;

/** Returns undefined if the text needs a general parser. */
export function parseSimple(source: string): ParsedYaml | undefined {
  const events = simpleEvents(source);
  return events && { source, events, lineAt: lineFinder(source) };
}

/** Parses YAML 1.2, of which JSON is a part. ENC documents need `parseLikeRuby` instead. */
export function parseYaml(source: string): ParsedYaml {
  const lineAt = lineFinder(source);
  try {
    return parseSimple(source) ?? { source, events: parseEvents(source, { maxDepth: MAX_DEPTH }), lineAt };
  } catch (error) {
    throw error instanceof YAMLException ? new YamlError(error.reason, lineAt(error.mark?.position ?? 0)) : error;
  }
}

/** Whether every parser reads the text alike. */
export function isSimple({ events }: ParsedYaml): boolean {
  return events instanceof PackedEvents;
}

/** The events of a text that is not simple. A simple one has no alias, tag, escape or scalar of several lines. */
export function unusualEvents({ events }: ParsedYaml): Event[] {
  return events instanceof PackedEvents ? [] : events;
}

/** A scalar whose parser has already worked out its text. */
export interface ScalarWithText extends ScalarEvent {
  text: string;
}

export function hasText(event: ScalarEvent): event is ScalarWithText {
  return 'text' in event;
}

export function textOf(source: string, event: ScalarEvent): string {
  return hasText(event) ? event.text : getScalarValue(source, event);
}

/**
 * The keys of the map at the top of the first document, each with the keys of its value if that is a map too.
 * It reads no further than a map under the key `last`.
 */
export function outlineOf({ source, events }: ParsedYaml, last: string): Map<string, string[] | undefined> | undefined {
  if (events.at(1)?.type !== EVENT_ID.MAPPING) return undefined;
  const outline = new Map<string, string[] | undefined>();
  /** How many keys and values each open collection has had. */
  const counts = [0];
  let key = '';
  for (let index = 2; counts.length > 0; index++) {
    const event = events.at(index) as Event;
    if (event.type === EVENT_ID.POP) {
      counts.pop();
      continue;
    }
    const depth = counts.length;
    const seen = counts[depth - 1] ?? 0;
    counts[depth - 1] = seen + 1;
    if (depth <= 2 && seen % 2 === 0 && event.type === EVENT_ID.SCALAR) {
      if (depth === 1) key = textOf(source, event);
      else outline.get(key)?.push(textOf(source, event));
    } else if (depth === 1) {
      outline.set(key, event.type === EVENT_ID.MAPPING ? [] : undefined);
      if (key === last && event.type === EVENT_ID.MAPPING) break;
    }
    if (event.type === EVENT_ID.MAPPING || event.type === EVENT_ID.SEQUENCE) counts.push(0);
  }
  return outline;
}
