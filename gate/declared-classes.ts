// Follows Puppet's lexer just far enough to tell code from comments, strings, heredocs and regexes.

const BLANK = /[^\S\n]+|#[^\n]*|\/\*[\s\S]*?\*\//y;
const WORD = /\$?(?:(?:::)?\w(?:[\w-]*\w)?)+/y;
const SINGLE_QUOTED = /'(?:[^'\\]|\\[\s\S])*'/y;
const REGEX = /\/(?:[^/\\]|\\[\s\S])*\//y;
const HEREDOC_START = /@\([^)\n]+\)/y;
/** Matches up to the closing quote, or to the start of the next interpolation. */
const DOUBLE_QUOTED_PART = /(?:[^"\\$]|\\[\s\S]|\$(?!\{))*(?:"|\$\{)/y;

/** Stands for a string, a heredoc or a regex. */
const LITERAL = '"';
const KEYWORDS_BEFORE_VALUE = new Set(['and', 'case', 'elsif', 'if', 'in', 'node', 'or', 'unless']);

class Lexer {
  private position = 0;
  private previous = '';
  /** For each open brace, whether it began an interpolation. */
  private readonly braces: boolean[] = [];
  /** The end tags of the heredocs whose text begins on the next line. */
  private readonly endTags: string[] = [];

  constructor(private readonly code: string) {}

  *tokens(): Generator<string> {
    while (this.position < this.code.length) {
      const token = this.next();
      if (token === undefined) continue;
      this.previous = token;
      yield token;
    }
  }

  private next(): string | undefined {
    if (this.take(BLANK)) return undefined;
    const word = this.take(WORD);
    if (word) return word;
    if (this.take(SINGLE_QUOTED) || (!this.slashDivides() && this.take(REGEX))) return LITERAL;
    const heredoc = this.take(HEREDOC_START);
    if (heredoc) {
      this.endTags.push(heredoc.replace(/^@\(\s*"?\s*([^:/]*?)\s*"?\s*[:/)].*/, '$1'));
      return LITERAL;
    }
    const character = this.code.charAt(this.position++);
    if (character === '\n') return this.skipHeredocs();
    if (character === '{') this.braces.push(false);
    if (character === '"' || (character === '}' && this.braces.pop())) return this.restOfString();
    return character;
  }

  private take(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.position;
    const text = pattern.exec(this.code)?.[0];
    this.position += text?.length ?? 0;
    return text;
  }

  private slashDivides(): boolean {
    return /[\w")\]]$/.test(this.previous) && !KEYWORDS_BEFORE_VALUE.has(this.previous);
  }

  private restOfString(): string {
    if (!this.take(DOUBLE_QUOTED_PART)?.endsWith('{')) return LITERAL;
    this.braces.push(true);
    return '${';
  }

  /** Any line that ends with the tag ends a heredoc, whatever stands before it. */
  private skipHeredocs(): undefined {
    for (const tag of this.endTags.splice(0)) {
      let line: string | undefined;
      do line = this.take(/[^\n]*\n?/y);
      while (line && !line.trimEnd().endsWith(tag));
    }
  }
}

/** The full names of the classes that a manifest declares. It does not check the syntax. */
export function declaredClasses(code: string): Set<string> {
  const declared = new Set<string>();
  /** For each open bracket, the class whose body it is, if any. */
  const open: (string | undefined)[] = [];
  let awaitingBody: { name: string; depth: number } | undefined;
  let previous = '';
  for (const token of new Lexer(code).tokens()) {
    // Puppet takes a class only at the top or directly in another class.
    if (previous === 'class' && /^(?:::)?[a-z]/.test(token) && !open.includes(undefined)) {
      awaitingBody = { name: token.replace(/^::/, '').toLowerCase(), depth: open.length };
    } else if (token === '{' && awaitingBody?.depth === open.length) {
      open.push(awaitingBody.name);
      declared.add(open.join('::'));
      awaitingBody = undefined;
    } else if (token === '{' || token === '(') open.push(undefined);
    else if (token === '}' || token === ')') open.pop();
    previous = token;
  }
  return declared;
}
