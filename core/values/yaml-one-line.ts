import { CHOMPING_MODE, COLLECTION_STYLE, EVENT_ID, type Event, SCALAR_STYLE } from 'js-yaml';

// A shortcut past js-yaml's parser for the usual text of our own writer. Each call of that parser costs far more time
// and memory than such a line does, and a replica parses one for every node that has exact values.

/** Text in double quotes that has no escape, a number, or a keyword. */
const SIMPLE_SCALAR = /"[ !#-[\]-~]*"|-?\d[\d.e+-]*|true|false|null/y;

class LineParser {
  readonly events: Event[] = [{ type: EVENT_ID.DOCUMENT, explicitStart: false, explicitEnd: false, directives: [] }];
  position = 0;

  constructor(private readonly line: string) {}

  value(depthLeft: number): boolean {
    if (this.skips('{')) return this.collection(EVENT_ID.MAPPING, '}', depthLeft);
    return this.skips('[') ? this.collection(EVENT_ID.SEQUENCE, ']', depthLeft) : this.scalar();
  }

  private skips(text: string): boolean {
    const isNext = this.line.startsWith(text, this.position);
    if (isNext) this.position += text.length;
    return isNext;
  }

  private collection(
    type: typeof EVENT_ID.MAPPING | typeof EVENT_ID.SEQUENCE,
    close: string,
    depthLeft: number,
  ): boolean {
    const start = this.position - 1;
    const style = COLLECTION_STYLE.FLOW;
    this.events.push({ type, start, anchorStart: -1, anchorEnd: -1, tagStart: -1, tagEnd: -1, style });
    for (let isFirst = true; !this.skips(close); isFirst = false) {
      if (depthLeft === 0 || !(isFirst || this.skips(', '))) return false;
      if (type === EVENT_ID.MAPPING && !(this.scalar() && this.skips(': '))) return false;
      if (!this.value(depthLeft - 1)) return false;
    }
    this.events.push({ type: EVENT_ID.POP });
    return true;
  }

  private scalar(): boolean {
    SIMPLE_SCALAR.lastIndex = this.position;
    if (!SIMPLE_SCALAR.test(this.line)) return false;
    const quotes = Number(this.line[this.position] === '"');
    this.events.push({
      type: EVENT_ID.SCALAR,
      valueStart: this.position + quotes,
      valueEnd: SIMPLE_SCALAR.lastIndex - quotes,
      anchorStart: -1,
      anchorEnd: -1,
      tagStart: -1,
      tagEnd: -1,
      style: quotes ? SCALAR_STYLE.DOUBLE_QUOTED : SCALAR_STYLE.PLAIN,
      chomping: CHOMPING_MODE.CLIP,
      indent: -1,
      fast: true,
    });
    this.position = SIMPLE_SCALAR.lastIndex;
    return true;
  }
}

/** Parses one line of brackets and simple scalars. Returns undefined if the text is anything else. */
export function oneLineEvents(text: string, maxDepth: number): Event[] | undefined {
  const parser = new LineParser(text);
  if (!parser.value(maxDepth) || parser.position < text.length) return undefined;
  parser.events.push({ type: EVENT_ID.POP });
  return parser.events;
}
