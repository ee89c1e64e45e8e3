import type { Event, MappingEvent, ScalarEvent, SequenceEvent } from 'js-yaml';
import { COLLECTION_STYLE, EVENT_ID, SCALAR_STYLE } from 'js-yaml';
import { LIMITS } from '../errors/limits.ts';
import { messageOf } from '../errors/message.ts';
import { formatProblem, type Path } from '../errors/problem.ts';
import { withoutQuotedSecret } from '../errors/secret-names.ts';
import { quote } from '../text/display.ts';
import { keyIdentity } from './compare.ts';
import { Recent } from './recent.ts';
import { type Entry, entriesOf, type Hash, hashOf, isHash, isScalar, type Scalar, type Value } from './value.ts';
import { hasText, MAX_DEPTH, type ParsedYaml, parseYaml, textOf, YamlError } from './yaml-parser.ts';
import { readAsEveryPsych } from './yaml-psych-versions.ts';
import { parseLikeRuby } from './yaml-ruby-parser.ts';
import { readAsPsych } from './yaml-scalars.ts';
import { PackedEvents } from './yaml-simple.ts';
import { storedText } from './yaml-stored.ts';
import {
  loadable,
  namesRubyClass,
  readTagged,
  readTaggedAsEveryPsych,
  readTaggedAsPsych,
  shortTag,
} from './yaml-tags.ts';

// The one reader of YAML into values.

/** The reader's position in the document. It is valid only during the call that gets it. */
export interface Place {
  readonly path: Readonly<Path>;
  readonly line: number;
}

export interface ReadOptions {
  /** Gives a bare scalar its value. */
  bare: (text: string, place: Place) => Scalar;
  /** Gives a bare key its value. Without this, keys stay text. */
  bareKey?: (text: string, place: Place) => Scalar;
  /**
   * Follows Ruby where it departs from an inventory: the syntax is Ruby's, only the first document counts, and a
   * repeated key or a `<<` replaces the values before it.
   */
  likeRuby?: boolean;
  /** Gives a scalar with a tag its value. Without this, the tags are those of an inventory. */
  tagged?: (tag: string, text: string, path: Readonly<Path>) => Scalar;
  /** A repeated key replaces the value before it, as in `JSON.parse`. */
  laterKeyWins?: boolean;
  /**
   * Lets the entries of the map at the top that have the same text share one value. Only the first of them is read, so the
   * other options hear nothing of the rest.
   */
  sharesEqualEntries?: boolean;
  /** Called for every entry of a map or list. */
  onEntry?: (place: Place) => void;
  /** Without this, `laterKeyWins` or `likeRuby`, a repeated key is a `YamlError`. */
  onRepeatedKey?: (place: Place) => void;
}

function bareInRuby(text: string, { path }: Place): Scalar {
  return loadable(readAsEveryPsych(text), path);
}

/** Reads a document as Puppet does, and refuses it if that depends on the version of Ruby. */
export const AS_RUBY: ReadOptions = {
  bare: bareInRuby,
  bareKey: bareInRuby,
  tagged: readTaggedAsEveryPsych,
  likeRuby: true,
};

function bareAsStored(text: string): Scalar {
  return loadable(readAsPsych(text));
}

/**
 * For text on which hosts' answers already rest, so that it must never be refused or read otherwise than before. Give
 * it the result of `parseYaml`. Where the versions of Ruby differ, it follows Psych 4.
 */
export const AS_STORED: ReadOptions = {
  bare: bareAsStored,
  bareKey: bareAsStored,
  tagged: readTaggedAsPsych,
  likeRuby: true,
};

interface Size {
  values: number;
  characters: number;
}

/** Aliases may add at most this much to a document, so that a few lines cannot unfold into gigabytes. */
const MAX_ALIASED: Size = { values: 5_000_000, characters: LIMITS.stackBodyBytes };

class Composer implements Place {
  readonly path: Path = [];
  private readonly anchors = new Map<string, { value: Value; size: Size; height: number }>();
  private readonly valuesByText = new Recent<string, Value>();
  private position = 0;
  private next: Event | undefined;
  private offset = 0;
  private openBrackets = 0;
  /** The greatest depth within the value that is being read, with aliases unfolded. */
  private deepest = 0;
  private readonly size: Size = { values: 0, characters: 0 };
  private readonly aliased: Size = { values: 0, characters: 0 };

  constructor(
    private readonly yaml: ParsedYaml,
    private readonly options: ReadOptions,
  ) {
    this.next = yaml.events.at(0);
  }

  get line(): number {
    return this.yaml.lineAt(this.offset);
  }

  documents(): Value[] {
    const documents: Value[] = [];
    while (this.take()?.type === EVENT_ID.DOCUMENT) {
      while (!this.closes()) documents.push(this.value(this.options.bare));
      if (this.options.likeRuby) break;
    }
    return documents;
  }

  private take(): Event | undefined {
    const event = this.next;
    this.next = this.yaml.events.at(++this.position);
    return event;
  }

  private closes(): boolean {
    if (this.next?.type !== EVENT_ID.POP) return false;
    this.take();
    return true;
  }

  private value(bare: ReadOptions['bareKey']): Value {
    const { source } = this.yaml;
    const event = this.take();
    if (!event || event.type === EVENT_ID.DOCUMENT || event.type === EVENT_ID.POP) return null;
    if (event.type === EVENT_ID.ALIAS) return this.alias(event.anchorStart, event.anchorEnd);
    const { values, characters } = this.size;
    const deepestBefore = this.deepest;
    this.deepest = this.path.length;
    this.size.values++;
    this.offset = Math.max(this.offset, event.tagStart);
    const tag = event.tagStart < 0 ? undefined : shortTag(source.slice(event.tagStart, event.tagEnd));
    const value = event.type === EVENT_ID.SCALAR ? this.scalar(event, tag, bare) : this.collection(event, tag);
    if (event.anchorStart >= 0) {
      const size = { values: this.size.values - values, characters: this.size.characters - characters };
      this.anchors.set(source.slice(event.anchorStart, event.anchorEnd), {
        value,
        size,
        height: this.deepest - this.path.length,
      });
    }
    this.deepest = Math.max(this.deepest, deepestBefore);
    return value;
  }

  private alias(start: number, end: number): Value {
    this.offset = start;
    const name = this.yaml.source.slice(start, end);
    const anchor = this.anchors.get(name);
    if (!anchor) throw new Error(`no anchor ${quote(name)} is complete here; put text that starts with * in quotes`);
    this.deepest = Math.max(this.deepest, this.path.length + anchor.height);
    if (this.deepest > MAX_DEPTH)
      throw new Error(`aliases nest it more than ${LIMITS.nesting} levels deep; flatten it`);
    for (const unit of ['values', 'characters'] as const) {
      this.size[unit] += anchor.size[unit];
      this.aliased[unit] += anchor.size[unit];
      if (this.aliased[unit] > MAX_ALIASED[unit]) {
        const advice = 'make what many nodes share a default of their role';
        throw new Error(`aliases unfold into more than ${MAX_ALIASED[unit]} ${unit}; ${advice}`);
      }
    }
    return anchor.value;
  }

  private scalar(event: ScalarEvent, tag: string | undefined, bare: ReadOptions['bareKey']): Scalar {
    const { likeRuby, tagged = readTagged } = this.options;
    const { source } = this.yaml;
    this.offset = Math.max(this.offset, event.valueStart);
    const text = likeRuby && !hasText(event) ? storedText(source, event, this.openBrackets > 0) : textOf(source, event);
    this.size.characters += text.length;
    if (tag) return tagged(tag, text, this.path);
    return bare && event.style === SCALAR_STYLE.PLAIN ? bare(text, this) : text;
  }

  private collection(event: MappingEvent | SequenceEvent, tag: string | undefined): Value {
    if (tag && (!this.options.likeRuby || namesRubyClass(tag) || /^!!?str$/.test(tag)))
      throw new Error(`the tag ${quote(tag)} is not supported on a list or map; remove it`);
    const brackets = Number(event.style === COLLECTION_STYLE.FLOW);
    this.openBrackets += brackets;
    const value = event.type === EVENT_ID.MAPPING ? this.map() : this.list();
    this.openBrackets -= brackets;
    return value;
  }

  private list(): Value[] {
    const items: Value[] = [];
    while (!this.closes()) {
      this.path.push(items.length);
      items.push(this.value(this.options.bare));
      this.options.onEntry?.(this);
      this.path.pop();
    }
    return items;
  }

  private map(): Hash {
    const {
      bare,
      bareKey,
      likeRuby,
      laterKeyWins = likeRuby,
      onEntry,
      onRepeatedKey,
      sharesEqualEntries,
    } = this.options;
    const entries = new Map<unknown, Entry>();
    let merged: Set<unknown> | undefined;
    while (!this.closes()) {
      const mayMerge = this.mayMerge();
      const isAlias = this.isAtAlias();
      const key = this.value(bareKey);
      if (!isScalar(key))
        throw new Error('a key cannot be a list or map; put a value that starts with { or [ in quotes');
      if (likeRuby && isAlias && key === '<<')
        throw new Error('an alias cannot stand for the key <<; write the key out');
      if (mayMerge && key === '<<') {
        merged ??= new Set();
        this.merge(entries, merged);
        continue;
      }
      const identity = keyIdentity(key);
      const isRepeated = entries.has(identity) && !merged?.delete(identity);
      if (isRepeated && !onRepeatedKey && !laterKeyWins) throw new Error(`the key ${quote(String(key))} is repeated`);
      this.path.push(String(key));
      (isRepeated ? onRepeatedKey : onEntry)?.(this);
      const value = sharesEqualEntries && this.path.length === 1 ? this.sharedValue() : this.value(bare);
      if (!isRepeated || laterKeyWins) entries.set(identity, [key, value]);
      this.path.pop();
    }
    return hashOf([...entries.values()]);
  }

  private sharedValue(): Value {
    const { events } = this.yaml;
    if (!(events instanceof PackedEvents)) return this.value(this.options.bare);
    const { text, next } = events.entryAt(this.position);
    const known = this.valuesByText.get(text);
    if (known === undefined) return this.valuesByText.set(text, this.value(this.options.bare));
    this.position = next;
    this.next = events.at(next);
    return known;
  }

  private isAtAlias(): boolean {
    return this.next?.type === EVENT_ID.ALIAS;
  }

  /** Whether the next key merges if it is `<<`. Quotes do not stop Ruby from merging; only the tag `!!str` does. */
  private mayMerge(): boolean {
    const event = this.next;
    if (event?.type !== EVENT_ID.SCALAR) return false;
    if (event.tagStart < 0) return this.options.likeRuby === true || event.style === SCALAR_STYLE.PLAIN;
    return this.options.likeRuby === true && shortTag(this.yaml.source.slice(event.tagStart, event.tagEnd)) !== '!!str';
  }

  /** In a list of maps, the first map wins. `merged` gains the keys that a later entry may replace. */
  private merge(entries: Map<unknown, Entry>, merged: Set<unknown>): void {
    const isAlias = this.isAtAlias();
    const value = this.value(this.options.bare);
    if (this.options.likeRuby && isAlias && Array.isArray(value))
      throw new Error('Ruby does not merge an alias of a list; name each map, as in <<: [*a, *b]');
    const sources = [value].flat();
    if (!sources.every(isHash)) throw new Error('<< takes a map or a list of maps');
    const given = sources.toReversed().flatMap(entriesOf);
    for (const [identity, entry] of new Map(given.map((entry) => [keyIdentity(entry[0]), entry]))) {
      if (entries.has(identity) && !this.options.likeRuby) continue;
      entries.set(identity, entry);
      merged.add(identity);
    }
  }
}

/** The documents of a YAML stream. */
export function readYaml(yaml: string | ParsedYaml, options: ReadOptions): Value[] {
  const parse = options.likeRuby ? parseLikeRuby : parseYaml;
  const composer = new Composer(typeof yaml === 'string' ? parse(yaml) : yaml, options);
  try {
    return composer.documents();
  } catch (error) {
    const { path, line } = composer;
    throw new YamlError(formatProblem({ path, message: withoutQuotedSecret(path, messageOf(error)) }), line);
  }
}
