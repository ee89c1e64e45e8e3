import { LIMITS } from '../errors/limits.ts';
import { escapeCodeUnit } from '../text/display.ts';
import { MAX_DEPTH } from './yaml-parser.ts';
import {
  documentMarkerAt,
  MISPLACED_TAB,
  matchAt,
  refuse,
  type Scanned,
  scanBare,
  scanBlock,
  scanQuoted,
} from './yaml-ruby-text.ts';

// Cuts the first document of a text into tokens, as libyaml does. It refuses what libyaml refuses, what
// SnakeYAML refuses in Puppet Server, and a few oddities that would need rules of their own.

type Indicator = '[' | ']' | '{' | '}' | ',' | '-' | '?' | ':';

export interface Token {
  /** `list`, `map` and `outdent` are the brackets that indentation stands for. Every key gets a `?` before it. */
  kind: Indicator | 'list' | 'map' | 'outdent' | 'anchor' | 'alias' | 'tag' | 'bare' | 'quoted' | 'block' | 'end';
  start: number;
  end: number;
  /** This is empty but for a scalar. */
  text: string;
}

/** The place at which a key starts, if a colon should follow. */
interface PossibleKey {
  token: number;
  start: number;
  lineStart: number;
  /** Whether it is indented as the keys of its map are, so that it can be nothing else. */
  isRequired: boolean;
}

/** libyaml looks this many characters ahead for the colon of a key. */
const LONGEST_KEY = 1024;

const UNPRINTABLE = /(?<![^\r\n])\ufeff|[^\t\n\r -~\u00a0-\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/u;
/** Ruby takes U+2028 and U+2029 for line breaks. JSON writers leave them unescaped, and within quoted words they are kept. */
const SEPARATOR_OUTSIDE_WORD = /(?<=[ \t\r\n\\])[\u2028\u2029]|[\u2028\u2029](?=[ \t\r\n]|---|\.\.\.)/;
const VERSION_DIRECTIVE = /%YAML +1\.[12](?![^ \t\r\n])/y;
const NAME = /[&*][\w-]+/y;
const TAG = /!<(?!!)[\w:,./-]+>|!![\w:./-]+|![\w:./-]*/y;
const COMMENT = /#.*/y;

function isSpace(character: string | undefined): boolean {
  return character === undefined || ' \t\r\n'.includes(character);
}

function refuseCharacter(source: string, offset: number): never {
  const character = source.charAt(offset);
  const cause = /[\u0085\u2028\u2029]/.test(character)
    ? 'takes this character for a line break'
    : 'cannot read this character';
  const advice = `remove it, or write it as ${escapeCodeUnit(character)} in double quotes`;
  return refuse(source, offset, `Ruby ${cause}; ${advice}`);
}

class Tokenizer {
  private readonly tokens: Token[] = [];
  private offset = 0;
  private lineStart = 0;
  /** The column of the innermost list or map without brackets, and those of the ones around it. */
  private indent = -1;
  private readonly outerIndents: number[] = [];
  private key: PossibleKey | undefined;
  /** For each open bracket, the key that was possible outside it. */
  private readonly outerKeys: (PossibleKey | undefined)[] = [];
  /** Whether a key may start here, and outside brackets also an item of a list. */
  private mayStartEntry = true;

  constructor(private readonly source: string) {}

  firstDocument(): Token[] {
    this.skipStart();
    for (this.skipSpace(); !this.isAtEnd(); this.skipSpace()) {
      if (!this.inBrackets) this.outdentTo(this.offset - this.lineStart);
      this.token();
      if (this.outerKeys.length + this.outerIndents.length > MAX_DEPTH)
        this.refuse(`it is nested more than ${LIMITS.nesting} levels deep; flatten it`);
    }
    this.dropKey();
    if (!this.inBrackets) this.outdentTo(-1);
    this.add('end', 0);
    return this.tokens;
  }

  private get inBrackets(): boolean {
    return this.outerKeys.length > 0;
  }

  private refuse(message: string, offset = this.offset): never {
    return refuse(this.source, offset, message);
  }

  private isAtEnd(): boolean {
    if (this.offset >= this.source.length) return true;
    return this.offset === this.lineStart && documentMarkerAt(this.source, this.offset) !== '';
  }

  private skipStart(): void {
    this.skipSpace();
    const start = this.offset;
    if (start === this.lineStart) this.offset += matchAt(VERSION_DIRECTIVE, this.source, start).length;
    const hasDirective = this.offset > start;
    this.skipSpace();
    const marker = documentMarkerAt(this.source, this.offset);
    if (marker === '...' || (hasDirective && !marker)) this.refuse('the document has no start; put --- before this');
    this.offset += marker.length;
    this.mayStartEntry = !marker;
  }

  /** Puppet Server's parser allows a tab only after bare text on its line. JSON may have tabs too, since writers indent with them. */
  private allowsTab(): boolean {
    if (this.inBrackets && this.indent < 0) return true;
    const last = this.tokens.at(-1);
    return last?.kind === 'bare' && last.end > this.lineStart;
  }

  private skipSpace(): void {
    for (;;) {
      const character = this.source[this.offset];
      if (character === '#') this.offset += matchAt(COMMENT, this.source, this.offset).length;
      else if (character === '\n' || character === '\r') {
        this.lineStart = ++this.offset;
        this.mayStartEntry ||= !this.inBrackets;
      } else if (character === '\t' && !this.allowsTab()) this.refuse(MISPLACED_TAB);
      else if (character === ' ' || character === '\t') this.offset++;
      else return;
    }
  }

  private add(kind: Token['kind'], length: number, text = ''): void {
    this.tokens.push({ kind, start: this.offset, end: this.offset + length, text });
    this.offset += length;
  }

  private outdentTo(column: number): void {
    while (this.indent > column) {
      this.add('outdent', 0);
      this.indent = this.outerIndents.pop() ?? -1;
    }
  }

  /** Returns whether a new list or map starts at the column. */
  private indentTo(column: number): boolean {
    if (this.inBrackets || column <= this.indent) return false;
    this.outerIndents.push(this.indent);
    this.indent = column;
    return true;
  }

  private dropKey(): void {
    if (this.key?.isRequired)
      this.refuse('this line is no key and no item; add a colon and a space, or indent it', this.key.start);
    this.key = undefined;
  }

  private startValue(): void {
    if (!this.mayStartEntry) return;
    this.dropKey();
    const { offset: start, lineStart } = this;
    const isRequired = !this.inBrackets && this.indent === start - lineStart;
    this.key = { token: this.tokens.length, start, lineStart, isRequired };
    this.mayStartEntry = false;
  }

  private token(): void {
    const character = this.source.charAt(this.offset);
    const standsAlone = isSpace(this.source[this.offset + 1]);
    if (character === '[' || character === '{') this.open(character);
    else if (character === ']' || character === '}' || character === ',') this.separate(character);
    else if (standsAlone && (character === '-' || character === '?')) this.entry(character);
    else if (character === ':' && (standsAlone || (this.inBrackets && this.tokens.at(-1)?.kind === 'quoted')))
      this.colon();
    else if (character === '&' || character === '*') this.name(character === '&' ? 'anchor' : 'alias');
    else if (character === '!') this.tag();
    else this.scalar(character);
  }

  private open(bracket: '[' | '{'): void {
    this.startValue();
    this.outerKeys.push(this.key);
    this.key = undefined;
    this.mayStartEntry = true;
    this.add(bracket, 1);
  }

  private separate(mark: ']' | '}' | ','): void {
    if (!this.inBrackets) this.refuse(`${mark} stands outside brackets; remove it, or put the whole text in quotes`);
    this.key = mark === ',' ? undefined : this.outerKeys.pop();
    this.mayStartEntry = mark === ',';
    this.add(mark, 1);
  }

  private entry(mark: '-' | '?'): void {
    if (this.inBrackets ? mark === '-' : !this.mayStartEntry)
      this.refuse(`${mark} and a space cannot start a value here; start a new line, or put the text in quotes`);
    if (this.indentTo(this.offset - this.lineStart)) this.add(mark === '-' ? 'list' : 'map', 0);
    this.dropKey();
    this.mayStartEntry = !this.inBrackets;
    this.add(mark, 1);
  }

  private colon(): void {
    const { key, offset } = this;
    if (key?.lineStart === this.lineStart) {
      const { start, token } = key;
      if (offset - start > LONGEST_KEY && [...this.source.slice(start, offset)].length > LONGEST_KEY)
        this.refuse(`Ruby allows a key of more than ${LONGEST_KEY} characters only after a ?; shorten it`);
      this.tokens.splice(token, 0, { kind: '?', start, end: start, text: '' });
      if (this.indentTo(start - this.lineStart))
        this.tokens.splice(token, 0, { kind: 'map', start, end: start, text: '' });
      this.key = undefined;
      this.mayStartEntry = false;
    } else {
      this.dropKey();
      if (!this.inBrackets && (!this.mayStartEntry || offset - this.lineStart > this.indent))
        this.refuse('no key can end at this colon; check the indentation, or put the text in quotes');
      this.mayStartEntry = !this.inBrackets;
    }
    this.add(':', 1);
  }

  private name(kind: 'anchor' | 'alias'): void {
    this.startValue();
    const { length } = matchAt(NAME, this.source, this.offset);
    const [next, afterNext] = this.source.slice(this.offset + length, this.offset + length + 2);
    const endsKey = kind === 'alias' && next === ':' && isSpace(afterNext);
    if (length === 0 || !(isSpace(next) || endsKey || (this.inBrackets && ',]}'.includes(next ?? '')))) {
      const advice = 'rename it, or put text that starts with & or * in quotes';
      this.refuse(`for Ruby, the name of an anchor has only letters, digits, - and _; ${advice}`);
    }
    this.add(kind, length);
  }

  private tag(): void {
    this.startValue();
    const { length } = matchAt(TAG, this.source, this.offset);
    if (!isSpace(this.source[this.offset + length]))
      this.refuse('this tag is not supported; put a space after it, or put text that starts with ! in quotes');
    this.add('tag', length);
  }

  private scalar(first: string): void {
    const { source, offset, indent, inBrackets } = this;
    if (!inBrackets && (first === '|' || first === '>')) {
      this.dropKey();
      this.mayStartEntry = true;
      this.addScalar('block', scanBlock(source, offset, indent));
      return;
    }
    if (first === '%' && offset === this.lineStart) this.refuse('this directive is not supported; remove the line');
    if ((inBrackets ? '|>%@`:?' : '%@`').includes(first)) {
      const where = inBrackets ? 'inside brackets, ' : '';
      this.refuse(`${where}Ruby does not read text that starts with ${first} as one scalar; put it in quotes`);
    }
    this.startValue();
    if (first === '"' || first === "'") this.addScalar('quoted', scanQuoted(source, offset));
    else this.addScalar('bare', scanBare(source, offset, indent + 1, inBrackets));
  }

  private addScalar(kind: 'bare' | 'quoted' | 'block', { text, end }: Scanned): void {
    for (let index = this.offset; index < end; index++) {
      const code = this.source.charCodeAt(index);
      const isSeparator = code === 0x2028 || code === 0x2029;
      if (isSeparator && kind !== 'quoted') refuseCharacter(this.source, index);
      if (isSeparator || code === 0x0a || code === 0x0d) this.lineStart = index + 1;
    }
    this.add(kind, end - this.offset, text);
  }
}

/** The tokens of the first document, of which the last is `end`. Puppet reads no further. */
export function tokensOf(source: string): Token[] {
  for (const pattern of [UNPRINTABLE, SEPARATOR_OUTSIDE_WORD]) {
    const offset = source.search(pattern);
    if (offset >= 0) refuseCharacter(source, offset);
  }
  return new Tokenizer(source).firstDocument();
}
