import { LIMITS } from '../errors/limits.ts';

const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const COMMA = 0x2c;
const OPEN_LIST = 0x5b;
const CLOSE_LIST = 0x5d;
const OPEN_MAP = 0x7b;
const CLOSE_MAP = 0x7d;
/** Far past what validation allows, which can name the place. */
const DEEPEST = 1_000_000;
/** The depth of the entries of `nodes`, `roles` and `environments`. */
const SECTION_DEPTH = 2;

/**
 * Measures the JSON of a desired set as its bytes arrive. A few bytes such as `{},` become a hundred in memory,
 * so the limits have to hold before it is parsed.
 */
export class DesiredSetMeter {
  private inString = false;
  private escaped = false;
  private depth = 0;
  private values = 0;
  private sectionEntries = 0;

  constructor(private readonly mostValues: number) {}

  /** Returns the limit that has been passed so far, if any. */
  add(bytes: Uint8Array): string | undefined {
    for (let index = 0; index < bytes.length; index++) {
      const byte = bytes[index];
      if (this.inString) {
        this.inString = this.escaped || byte !== QUOTE;
        this.escaped = !this.escaped && byte === BACKSLASH;
      } else if (byte === QUOTE) {
        this.inString = true;
      } else if (byte === CLOSE_LIST || byte === CLOSE_MAP) {
        this.depth--;
      } else if (byte === COMMA || byte === OPEN_LIST || byte === OPEN_MAP) {
        const excess = this.startValue(byte !== COMMA);
        if (excess) return excess;
      }
    }
    return undefined;
  }

  private startValue(isFirst: boolean): string | undefined {
    if (isFirst && ++this.depth > DEEPEST)
      return `a value is nested more than ${LIMITS.nesting} levels deep; flatten it`;
    if (this.depth === SECTION_DEPTH) this.sectionEntries = isFirst ? 1 : this.sectionEntries + 1;
    if (this.sectionEntries > LIMITS.stackNodes) {
      return `the stack has too many nodes, roles or environments; the limit is ${LIMITS.stackNodes} of each, so split it`;
    }
    return ++this.values > this.mostValues ? `the stack has more than ${this.mostValues} values; split it` : undefined;
  }
}
