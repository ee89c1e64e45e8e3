import {
  EVENT_ID,
  type Event,
  getScalarValue,
  parseEvents,
  SCALAR_STYLE,
  type ScalarEvent,
  YAMLException,
} from 'js-yaml';
import { LIMITS } from '../errors/limits.ts';
import type { Path } from '../errors/problem.ts';
import { quote } from '../text/display.ts';
import { isJsonObject, type Json, type JsonObject } from './json.ts';

// Builds JSON values from js-yaml's events. The library's loader cannot serve here: it gives no lines,
// stops at the first repeated key, and does not show the text of a scalar next to its place.

/** Decides what an unquoted scalar means. `path` is only valid during the call. */
export type Dialect = (text: string, path: Readonly<Path>, offset: number) => Json;

export interface ReadOptions {
  dialect: Dialect;
  /** Called with every unquoted key. Keys always stay text. */
  onPlainKey?: (text: string, path: Readonly<Path>) => void;
  /** Called for every entry of a map or list. */
  onEntry?: (path: Readonly<Path>, offset: number) => void;
  /** Without this, a repeated key is a `YamlError`. */
  onRepeatedKey?: (path: Readonly<Path>, offset: number) => void;
}

export class YamlError extends Error {
  readonly offset: number;

  constructor(message: string, offset: number) {
    super(message);
    this.offset = offset;
  }
}

interface Size {
  values: number;
  characters: number;
}

const MAX_DEPTH = LIMITS.nesting + 16;
/** What aliases may add to a document, so that a few lines cannot unfold into gigabytes. */
const MAX_ALIASED: Size = { values: 5_000_000, characters: LIMITS.stackBodyBytes };
const TEXT_TAGS = new Set(['!', '!!str', '!!python/unicode', '!!python/str']);

function setEntry(map: JsonObject, key: string, value: Json): void {
  if (key !== '__proto__') map[key] = value;
  else Object.defineProperty(map, key, { value, enumerable: true, writable: true, configurable: true });
}

class Composer {
  private readonly source: string;
  private readonly events: Event[];
  private readonly options: ReadOptions;
  private readonly anchors = new Map<string, { value: Json; size: Size }>();
  private readonly path: Path = [];
  private next = 0;
  private offset = 0;
  private readonly size: Size = { values: 0, characters: 0 };
  private readonly aliased: Size = { values: 0, characters: 0 };

  constructor(source: string, options: ReadOptions) {
    this.source = source;
    this.events = parseEvents(source, { maxDepth: MAX_DEPTH });
    this.options = options;
  }

  documents(): Json[] {
    const documents: Json[] = [];
    while (this.events[this.next++]?.type === EVENT_ID.DOCUMENT) {
      while (!this.closes()) documents.push(this.value());
    }
    return documents;
  }

  private closes(): boolean {
    if (this.events[this.next]?.type !== EVENT_ID.POP) return false;
    this.next++;
    return true;
  }

  private value(): Json {
    const event = this.events[this.next++];
    if (!event || event.type === EVENT_ID.DOCUMENT || event.type === EVENT_ID.POP) return null;
    if (event.type === EVENT_ID.ALIAS) return this.alias(event.anchorStart, event.anchorEnd);
    const { values, characters } = this.size;
    this.size.values++;
    const tag = event.tagStart < 0 ? undefined : this.source.slice(event.tagStart, event.tagEnd);
    if (tag && !(event.type === EVENT_ID.SCALAR && TEXT_TAGS.has(tag))) {
      throw new YamlError(
        `the tag ${quote(tag)} is not supported; put text that starts with ! in quotes`,
        event.tagStart,
      );
    }
    let value: Json;
    if (event.type === EVENT_ID.SCALAR) value = this.scalar(event);
    else value = event.type === EVENT_ID.MAPPING ? this.map() : this.list();
    if (event.anchorStart >= 0) {
      const size = { values: this.size.values - values, characters: this.size.characters - characters };
      this.anchors.set(this.source.slice(event.anchorStart, event.anchorEnd), { value, size });
    }
    return value;
  }

  private alias(start: number, end: number): Json {
    const name = this.source.slice(start, end);
    const anchor = this.anchors.get(name);
    if (!anchor)
      throw new YamlError(`no anchor ${quote(name)} is complete here; put text that starts with * in quotes`, start);
    for (const unit of ['values', 'characters'] as const) {
      this.size[unit] += anchor.size[unit];
      this.aliased[unit] += anchor.size[unit];
      if (this.aliased[unit] > MAX_ALIASED[unit]) {
        const advice = 'make what many nodes share a default of their role';
        throw new YamlError(`aliases unfold into more than ${MAX_ALIASED[unit]} ${unit}; ${advice}`, start);
      }
    }
    return anchor.value;
  }

  private text(event: ScalarEvent): string {
    this.offset = Math.max(this.offset, event.valueStart);
    const text = getScalarValue(this.source, event);
    this.size.characters += text.length;
    return text;
  }

  private scalar(event: ScalarEvent): Json {
    const text = this.text(event);
    return isPlain(event) ? this.options.dialect(text, this.path, this.offset) : text;
  }

  private list(): Json[] {
    const items: Json[] = [];
    while (!this.closes()) {
      this.path.push(items.length);
      items.push(this.value());
      this.options.onEntry?.(this.path, this.offset);
      this.path.pop();
    }
    return items;
  }

  private map(): JsonObject {
    const map: JsonObject = {};
    let merged: JsonObject | undefined;
    while (!this.closes()) {
      const event = this.events[this.next++];
      if (event?.type !== EVENT_ID.SCALAR) {
        throw new YamlError('a key must be text; put a value that starts with { or [ in quotes', this.offset);
      }
      const key = this.text(event);
      if (key === '<<' && isPlain(event)) merged = { ...this.mergeSource(), ...merged };
      else this.entry(map, key, event);
    }
    return merged ? { ...merged, ...map } : map;
  }

  private entry(map: JsonObject, key: string, event: ScalarEvent): void {
    const { onEntry, onPlainKey, onRepeatedKey } = this.options;
    this.path.push(key);
    if (onPlainKey && isPlain(event)) onPlainKey(key, this.path);
    if (!Object.hasOwn(map, key)) {
      onEntry?.(this.path, this.offset);
      setEntry(map, key, this.value());
    } else if (onRepeatedKey) {
      onRepeatedKey(this.path, this.offset);
      this.value();
    } else {
      throw new YamlError(`the key ${quote(key)} is repeated`, this.offset);
    }
    this.path.pop();
  }

  private mergeSource(): JsonObject {
    const offset = this.offset;
    const sources = [this.value()].flat();
    if (!sources.every(isJsonObject)) throw new YamlError('<< takes a map or a list of maps', offset);
    return Object.fromEntries(sources.toReversed().flatMap((source) => Object.entries(source)));
  }
}

function isPlain(event: ScalarEvent): boolean {
  return event.style === SCALAR_STYLE.PLAIN && event.tagStart < 0;
}

/** The documents of a YAML stream. JSON is YAML, so this reads it too. */
export function readYaml(source: string, options: ReadOptions): Json[] {
  try {
    return new Composer(source, options).documents();
  } catch (error) {
    if (error instanceof YAMLException) throw new YamlError(error.reason, error.mark?.position ?? 0);
    throw error;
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
