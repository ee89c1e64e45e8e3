import { CHOMPING_MODE, COLLECTION_STYLE, EVENT_ID, type Event, SCALAR_STYLE } from 'js-yaml';
import { lineFinder, type ParsedYaml, parseSimple, type ScalarWithText } from './yaml-parser.ts';
import { refuse } from './yaml-ruby-text.ts';
import { type Token, tokensOf } from './yaml-ruby-tokens.ts';

// Parses ENC documents. js-yaml follows YAML 1.2 and Ruby does not, so each accepts text that the other rejects or reads
// otherwise. This parser gives the same kind of events as js-yaml, and the same values as Ruby.

/** Where the anchor and the tag of a value are. */
type Properties = Pick<ScalarWithText, 'anchorStart' | 'anchorEnd' | 'tagStart' | 'tagEnd'>;

const NO_PROPERTIES: Properties = { anchorStart: -1, anchorEnd: -1, tagStart: -1, tagEnd: -1 };
const POP: Event = { type: EVENT_ID.POP };

class Parser {
  private readonly events: Event[] = [
    { type: EVENT_ID.DOCUMENT, explicitStart: false, explicitEnd: false, directives: [] },
  ];
  private position = 0;
  /** The anchor of each open list and map, which is empty if it has none. */
  private readonly open: string[] = [];

  constructor(
    private readonly source: string,
    private readonly tokens: Token[],
  ) {}

  document(): Event[] {
    this.value();
    this.expect('end');
    this.events.push(POP);
    return this.events;
  }

  private get next(): Token {
    return this.tokens[this.position] as Token;
  }

  private take(kind: Token['kind']): Token | undefined {
    return this.next.kind === kind ? this.tokens[this.position++] : undefined;
  }

  private refuse(message: string, { start } = this.next): never {
    return refuse(this.source, start, message);
  }

  private expect(kind: 'end' | 'outdent'): void {
    if (!this.take(kind))
      this.refuse(
        'this does not belong to what stands before it; check the indentation, or put the whole text in quotes',
      );
  }

  /** Ruby binds a name where its value starts, so inside that value an earlier or later use would mean something else. */
  private checkName(token: Token): void {
    if (this.open.includes(this.source.slice(token.start + 1, token.end)))
      this.refuse('an anchor is used inside its own value; give one of them another name', token);
  }

  private properties(): Properties {
    const tagBefore = this.take('tag');
    const anchor = this.take('anchor');
    const tag = tagBefore ?? this.take('tag');
    if (!anchor && !tag) return NO_PROPERTIES;
    if (anchor) this.checkName(anchor);
    return {
      anchorStart: anchor ? anchor.start + 1 : -1,
      anchorEnd: anchor?.end ?? -1,
      tagStart: tag?.start ?? -1,
      tagEnd: tag?.end ?? -1,
    };
  }

  /** Reads a value, which may be empty. In a map without brackets, a list need not be indented. */
  private value(inBlockMap = false): void {
    const alias = this.take('alias');
    if (alias) {
      this.checkName(alias);
      this.events.push({ type: EVENT_ID.ALIAS, anchorStart: alias.start + 1, anchorEnd: alias.end });
      return;
    }
    const properties = this.properties();
    const { kind } = this.next;
    if (kind === 'list' || kind === 'map' || kind === '[' || kind === '{' || (kind === '-' && inBlockMap))
      this.collection(properties);
    else this.scalar(properties, this.take('bare') ?? this.take('quoted') ?? this.take('block'));
  }

  private scalar({ anchorStart, anchorEnd, tagStart, tagEnd }: Properties, token?: Token): void {
    const event: ScalarWithText = {
      type: EVENT_ID.SCALAR,
      valueStart: token?.start ?? -1,
      valueEnd: token?.end ?? -1,
      anchorStart,
      anchorEnd,
      tagStart,
      tagEnd,
      // With its text at hand, all that counts is whether a scalar is bare.
      style: !token || token.kind === 'bare' ? SCALAR_STYLE.PLAIN : SCALAR_STYLE.DOUBLE_QUOTED,
      chomping: CHOMPING_MODE.CLIP,
      indent: -1,
      fast: false,
      text: token?.text ?? '',
    };
    this.events.push(event);
  }

  private collection(properties: Properties): void {
    const first = this.next;
    const { kind, start } = first;
    const type = kind === 'map' || kind === '{' || kind === '?' ? EVENT_ID.MAPPING : EVENT_ID.SEQUENCE;
    const style = kind === '[' || kind === '{' ? COLLECTION_STYLE.FLOW : COLLECTION_STYLE.BLOCK;
    this.events.push({ type, start, style, ...properties });
    this.open.push(this.source.slice(properties.anchorStart, properties.anchorEnd));
    if (kind !== '-') this.position++;
    if (kind === '[' || kind === '{') this.inBrackets(first);
    else if (kind === '?') this.pairInList();
    else if (kind === 'map') while (this.take('?')) this.pair(true);
    else while (this.take('-')) this.value();
    if (kind === 'map' || kind === 'list') this.expect('outdent');
    this.open.pop();
    this.events.push(POP);
  }

  private pair(inBlockMap: boolean): void {
    this.value(inBlockMap);
    if (this.take(':')) this.value(inBlockMap);
    else this.scalar(NO_PROPERTIES);
  }

  /** Reads the map of one entry in `[a: 1]`. Ruby loses its place if the key is empty. */
  private pairInList(): void {
    if ([':', ',', ']'].includes(this.next.kind))
      this.refuse('a key is missing after ?; add one, or put the ? in quotes');
    this.pair(false);
  }

  private inBrackets(opening: Token): void {
    const closing = opening.kind === '[' ? ']' : '}';
    while (!this.take(closing)) {
      const before = this.position;
      if (closing === ']') {
        if (this.next.kind === '?') this.collection(NO_PROPERTIES);
        else this.value();
      } else if (this.take('?')) this.pair(false);
      else {
        this.value();
        this.scalar(NO_PROPERTIES);
      }
      const { kind } = this.next;
      if (kind === 'end') this.refuse(`the ${opening.kind} that opens here is not closed; add a ${closing}`, opening);
      if (this.position === before) this.refuse(`a value is missing before ${kind}; add one, or remove the ${kind}`);
      if (kind !== closing && !this.take(','))
        this.refuse(`a comma or ${closing} is missing; add it, or put the whole text in quotes`);
    }
  }
}

/** Parses the first document of a text, and refuses it unless Ruby reads the same from it. */
export function parseLikeRuby(source: string): ParsedYaml {
  return (
    parseSimple(source) ?? {
      source,
      events: new Parser(source, tokensOf(source)).document(),
      lineAt: lineFinder(source),
    }
  );
}
