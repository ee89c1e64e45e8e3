import { CHOMPING_MODE, COLLECTION_STYLE, EVENT_ID, type Event, SCALAR_STYLE } from 'js-yaml';
import { LIMITS } from '../errors/limits.ts';

// A shortcut past both general parsers, for the simple YAML on which they agree: maps and lists whose scalars and brackets
// end on their line, without anchors, tags or escapes. Most inventories, ENC documents and exact texts are of that kind.
// It refuses nothing itself, so every message about syntax comes from a general parser.

const UNUSUAL_CHARACTER = /[^\n -~\u00a1-\u2027\u202a-\ud7ff]/;
const QUOTED = /"[^"\\\n]*"|'[^'\n]*'/y;
// The limit on the words of a scalar keeps the matching from running out of stack.
const BARE = /(?:[\w/~$\u00a1-\ud7ff]|[-+.]\w)[^ \n:]*(?:(?::+| +(?!#))[^ \n:]+){0,999}/y;
const BARE_IN_BRACKETS = /(?:[\w/~$\u00a1-\ud7ff]|[-+.]\w)[^ \n:,?[\]{}]*(?:(?::+| +(?!#))[^ \n:,?[\]{}]+){0,999}/y;
/** Ruby looks only a little further for the colon of a key. */
const LONGEST_KEY = 1000;

const STRUCTURE: Event[] = [];

function structural(event: Event): number {
  return -STRUCTURE.push(event);
}

const UNMARKED = { start: -1, anchorStart: -1, anchorEnd: -1, tagStart: -1, tagEnd: -1 };
const DOCUMENT = structural({ type: EVENT_ID.DOCUMENT, explicitStart: false, explicitEnd: false, directives: [] });
const BLOCK_MAP = structural({ type: EVENT_ID.MAPPING, style: COLLECTION_STYLE.BLOCK, ...UNMARKED });
const BLOCK_LIST = structural({ type: EVENT_ID.SEQUENCE, style: COLLECTION_STYLE.BLOCK, ...UNMARKED });
const FLOW_MAP = structural({ type: EVENT_ID.MAPPING, style: COLLECTION_STYLE.FLOW, ...UNMARKED });
const FLOW_LIST = structural({ type: EVENT_ID.SEQUENCE, style: COLLECTION_STYLE.FLOW, ...UNMARKED });
const POP = structural({ type: EVENT_ID.POP });

/** Holds each event as two numbers, because millions of objects would keep the garbage collector busy. */
export class PackedEvents {
  length = 0;
  /** The start and the end of a scalar with its quotes, or a negative number that stands for an event of `STRUCTURE`. */
  private numbers = new Int32Array(16);

  constructor(private readonly source: string) {}

  add(start: number, end = start): void {
    const index = 2 * this.length++;
    if (index === this.numbers.length) {
      const larger = new Int32Array(4 * index);
      larger.set(this.numbers);
      this.numbers = larger;
    }
    this.numbers[index] = start;
    this.numbers[index + 1] = end;
  }

  /** For the event after a key of the map at the top: the text up to the next key, and the index of the event there. */
  entryAt(index: number): { text: string; next: number } {
    const { numbers } = this;
    let next = index;
    let open = 0;
    do {
      const start = numbers[2 * next++] as number;
      if (start < 0) open += start === POP ? -1 : 1;
    } while (open > 0);
    const nextKey = numbers[2 * next] as number;
    return { text: this.source.slice(numbers[2 * index - 1], nextKey < 0 ? undefined : nextKey), next };
  }

  at(index: number): Event | undefined {
    if (index >= this.length) return undefined;
    const start = this.numbers[2 * index] as number;
    if (start < 0) return STRUCTURE[-start - 1];
    const end = this.numbers[2 * index + 1] as number;
    const quotes = start < end && isQuote(this.source[start]) ? 1 : 0;
    return {
      type: EVENT_ID.SCALAR,
      valueStart: start + quotes,
      valueEnd: end - quotes,
      anchorStart: -1,
      anchorEnd: -1,
      tagStart: -1,
      tagEnd: -1,
      style: quotes ? SCALAR_STYLE.DOUBLE_QUOTED : SCALAR_STYLE.PLAIN,
      chomping: CHOMPING_MODE.CLIP,
      indent: -1,
      fast: true,
      text: this.source.slice(start + quotes, end - quotes),
    } as Event;
  }
}

function isQuote(character: string | undefined): boolean {
  return character === '"' || character === "'";
}

/** Each method that parses returns false if the text is not simple. */
class SimpleParser {
  readonly events: PackedEvents;
  private offset = 0;
  /** The indentation of the current line, which is -1 after the last one. */
  private indent = 0;

  constructor(private readonly source: string) {
    this.events = new PackedEvents(source);
  }

  document(): boolean {
    this.events.add(DOCUMENT);
    this.skipEmptyLines();
    if (this.indent === 0 && this.source.startsWith('---\n', this.offset)) {
      this.offset += 4;
      this.skipEmptyLines();
    }
    const isSimple = this.isAt('{') || this.isAt('[') ? this.restOfLine(0) : this.block(0);
    this.events.add(POP);
    return isSimple && this.indent < 0;
  }

  private isAt(character: string): boolean {
    return this.source[this.offset] === character;
  }

  private isAtItem(): boolean {
    return this.isAt('-') && this.source[this.offset + 1] === ' ';
  }

  private skips(character: string): boolean {
    const isNext = this.isAt(character);
    if (isNext) this.offset++;
    return isNext;
  }

  private skipSpaces(): void {
    while (this.isAt(' ')) this.offset++;
  }

  /** Goes from the start of a line, or from its comment, to the next thing that is no comment. */
  private skipEmptyLines(): void {
    while (this.offset < this.source.length) {
      const lineStart = this.offset;
      this.skipSpaces();
      this.indent = this.offset - lineStart;
      if (this.isAt('#')) this.offset = this.source.indexOf('\n', this.offset) + 1 || this.source.length;
      else if (!this.skips('\n') && this.offset < this.source.length) return;
    }
    this.indent = -1;
  }

  /** Goes on to the next line if this one has nothing more. */
  private endsLine(): boolean {
    this.skipSpaces();
    const isComment = this.isAt('#') && this.source[this.offset - 1] === ' ';
    if (!isComment && !this.isAt('\n') && this.offset < this.source.length) return false;
    this.skipEmptyLines();
    return true;
  }

  private restOfLine(depth: number): boolean {
    return this.value(BARE, depth) && this.endsLine();
  }

  private block(depth: number): boolean {
    if (depth > LIMITS.nesting) return false;
    return this.isAtItem() ? this.blockList(depth + 1) : this.blockMap(depth + 1);
  }

  private blockMap(depth: number): boolean {
    const { indent } = this;
    this.events.add(BLOCK_MAP);
    do {
      if (!this.key(BARE)) return false;
      if (!this.endsLine()) {
        if (!this.restOfLine(depth)) return false;
      } else if (this.indent > indent || (this.indent === indent && this.isAtItem())) {
        if (!this.block(depth)) return false;
      } else this.events.add(0);
    } while (this.indent === indent);
    this.events.add(POP);
    return this.indent < indent;
  }

  private blockList(depth: number): boolean {
    const { indent } = this;
    this.events.add(BLOCK_LIST);
    do {
      const dash = this.offset++;
      this.skipSpaces();
      this.indent += this.offset - dash;
      const isMap = this.source[this.endOfScalar(BARE)] === ':';
      if (!(isMap ? this.block(depth) : this.restOfLine(depth))) return false;
    } while (this.indent === indent && this.isAtItem());
    this.events.add(POP);
    return this.indent <= indent;
  }

  private value(bare: RegExp, depth: number): boolean {
    if (this.skips('{')) return this.inBrackets(FLOW_MAP, '}', depth + 1);
    return this.skips('[') ? this.inBrackets(FLOW_LIST, ']', depth + 1) : this.scalar(bare);
  }

  private inBrackets(kind: number, closing: string, depth: number): boolean {
    this.events.add(kind);
    this.skipSpaces();
    for (let isFirst = true; !this.skips(closing); isFirst = false) {
      if (depth > LIMITS.nesting || !(isFirst || this.skips(','))) return false;
      this.skipSpaces();
      if (kind === FLOW_MAP && !this.key(BARE_IN_BRACKETS)) return false;
      this.skipSpaces();
      if (!this.value(BARE_IN_BRACKETS, depth)) return false;
      this.skipSpaces();
    }
    this.events.add(POP);
    return true;
  }

  private key(bare: RegExp): boolean {
    const start = this.offset;
    if (!this.scalar(bare) || this.offset - start > LONGEST_KEY) return false;
    return this.skips(':') && (this.isAt(' ') || this.isAt('\n'));
  }

  /** It is -1 if no simple scalar starts here. */
  private endOfScalar(bare: RegExp): number {
    const pattern = isQuote(this.source[this.offset]) ? QUOTED : bare;
    pattern.lastIndex = this.offset;
    return pattern.test(this.source) ? pattern.lastIndex : -1;
  }

  private scalar(bare: RegExp): boolean {
    const end = this.endOfScalar(bare);
    if (end < 0) return false;
    this.events.add(this.offset, end);
    this.offset = end;
    return true;
  }
}

/** The events of a text, of which every scalar has its `text`. Returns undefined if the text is not simple. */
export function simpleEvents(source: string): PackedEvents | undefined {
  const parser = new SimpleParser(source);
  return !UNUSUAL_CHARACTER.test(source) && parser.document() ? parser.events : undefined;
}
