import { lineFinder, YamlError } from './yaml-parser.ts';

// Where each style of scalar ends and what text it has, by the rules of libyaml, the parser in Ruby.

export interface Scanned {
  text: string;
  /** The offset after the scalar. */
  end: number;
}

/** The message must quote no scalar, because the parser cannot tell whether that is a secret. */
export function refuse(source: string, offset: number, message: string): never {
  throw new YamlError(message, lineFinder(source)(offset));
}

export const MISPLACED_TAB = "Puppet's YAML parser does not allow a tab here; use spaces";

/** What a sticky pattern matches at the offset, or else the empty text. */
export function matchAt(pattern: RegExp, source: string, offset: number): string {
  pattern.lastIndex = offset;
  return pattern.test(source) ? source.slice(offset, pattern.lastIndex) : '';
}

const LINE_BREAK = /\r\n?|\n/;
const DOCUMENT_MARKER = /(?<![^\r\n])(?:---|\.\.\.)(?![^ \t\r\n])/y;

export function documentMarkerAt(source: string, offset: number): string {
  return matchAt(DOCUMENT_MARKER, source, offset);
}

/** White space inside a scalar. One line break is a space, and each further one is kept. */
function folded(space: string): string {
  const breaks = space.split(LINE_BREAK).length - 1;
  return breaks === 0 ? space : '\n'.repeat(breaks - 1) || ' ';
}

const SPACE = /[ \t\r\n]+/y;
const WORD_END = /[ \t\r\n]|:(?![^ \t\r\n])|$/g;
const WORD_END_IN_BRACKETS = /[ \t\r\n,?[\]{}]|:(?![^ \t\r\n,?[\]{}])|$/g;

/** `indent` is the least indentation of a further line. Inside brackets, it limits only tabs. */
export function scanBare(source: string, start: number, indent: number, inBrackets: boolean): Scanned {
  const wordEnd = inBrackets ? WORD_END_IN_BRACKETS : WORD_END;
  const scanned = { text: '', end: start };
  for (let space = ''; ; ) {
    const wordStart = scanned.end + space.length;
    wordEnd.lastIndex = wordStart;
    const end = wordEnd.exec(source)?.index ?? source.length;
    if (inBrackets && source[end] === ':' && /[,?[\]{}]/.test(source.charAt(end + 1))) {
      const advice = 'put a space or a value after the colon, or put the text in quotes';
      refuse(source, end, `inside brackets, Ruby does not allow ${source[end + 1]} right after a colon; ${advice}`);
    }
    if (inBrackets && source[end] === '?')
      refuse(source, end, 'inside brackets, Puppet Server does not allow ? in bare text; put the text in quotes');
    if (end === wordStart) return scanned;
    scanned.text += (space && folded(space)) + source.slice(wordStart, end);
    scanned.end = end;
    space = matchAt(SPACE, source, end);
    const next = end + space.length;
    if (space === '') return scanned;
    for (const { 0: lead, index } of space.includes('\t') ? space.matchAll(/[\r\n] *\t/g) : []) {
      if (lead.length - 2 < indent) refuse(source, end + index + 1, MISPLACED_TAB);
    }
    const lineStart = Math.max(space.lastIndexOf('\n'), space.lastIndexOf('\r')) + 1;
    const isOutdented = !inBrackets && lineStart > 0 && space.length - lineStart < indent;
    if (!isOutdented && lineStart === space.length && source.startsWith('---', next) && !documentMarkerAt(source, next))
      refuse(source, next, 'Puppet Server takes this line for the start of a document; indent it');
    if (isOutdented || source[next] === '#' || documentMarkerAt(source, next)) return scanned;
  }
}

const ESCAPES: Record<string, string> = {
  ...{ 0: '\0', a: '\x07', b: '\b', t: '\t', n: '\n', v: '\v', f: '\f', r: '\r', e: '\x1b' },
  ...{ N: '\u0085', _: '\u00a0', L: '\u2028', P: '\u2029', ' ': ' ', '"': '"', '/': '/', '\\': '\\' },
};
const ESCAPE_OR_SPACE = /\\(?:x[\da-fA-F]{2}|u[\da-fA-F]{4}|U[\da-fA-F]{8}|[\r\n][ \t\r\n]*|.)|[ \t\r\n]+/gs;

function unescaped(sequence: string, source: string, offset: number): string {
  if (/^\\[\r\n]/.test(sequence)) return '\n'.repeat(sequence.split(LINE_BREAK).length - 2);
  if (sequence.length === 2) {
    const advice = 'write \\\\ for a backslash, or use single quotes';
    return ESCAPES[sequence.charAt(1)] ?? refuse(source, offset, `Ruby does not know this escape; ${advice}`);
  }
  const code = Number.parseInt(sequence.slice(2), 16);
  if (code < 0xd800 || (code > 0xdfff && code <= 0x10ffff)) return String.fromCodePoint(code);
  const advice = 'write the character itself, or as \\U with eight digits';
  return refuse(source, offset, `Ruby does not allow an escape that is not a whole character; ${advice}`);
}

const IN_SINGLE_QUOTES = /''?/g;
const IN_DOUBLE_QUOTES = /\\.|"/gs;

export function scanQuoted(source: string, start: number): Scanned {
  const mark = source[start];
  const closer = mark === '"' ? IN_DOUBLE_QUOTES : IN_SINGLE_QUOTES;
  closer.lastIndex = start + 1;
  let found = closer.exec(source);
  while (found && found[0] !== mark) found = closer.exec(source);
  const written = source.slice(start + 1, found?.index);
  if (!found || /[\r\n](?:---|\.\.\.)[ \t\r\n]/.test(written))
    refuse(source, start, `the quote that opens here is not closed; add a ${mark}`);
  const end = found.index + 1;
  if (mark === "'") return { text: written.replace(/[ \t\r\n]+/g, folded).replaceAll("''", "'"), end };
  if (!/[\\\r\n]/.test(written)) return { text: written, end };
  const text = written.replace(ESCAPE_OR_SPACE, (match, index: number) =>
    match.startsWith('\\') ? unescaped(match, source, start + 1 + index) : folded(match),
  );
  return { text, end };
}

const BLOCK_HEADER = /[|>](?:[-+][1-9]?|[1-9][-+]?)?/y;
const REST_OF_HEADER = /(?: +(?:#.*)?)?(?:\r\n?|\n|$)/y;
const EMPTY_LINES = /[ \r\n]*/y;
const INDENTATION = / */y;
const REST_OF_LINE = /[^\r\n]*/y;
const END_OF_LINE = /\r\n?|\n/y;

/** Without a number in its header, a block is indented as far as its first text, or as a longer empty line above that. */
function detectedIndent(source: string, start: number, least: number): number {
  const lead = matchAt(EMPTY_LINES, source, start);
  const end = start + lead.length;
  if (source[end] === '\t') refuse(source, end, `${MISPLACED_TAB}, or give the indentation, as in |2`);
  return lead.split(LINE_BREAK).reduce((most, line) => Math.max(most, line.length), least);
}

/** Scans a scalar that starts with `|` or `>`. `outer` is the indentation of the list or map that has it. */
export function scanBlock(source: string, start: number, outer: number): Scanned {
  const header = matchAt(BLOCK_HEADER, source, start);
  const rest = matchAt(REST_OF_HEADER, source, start + header.length);
  let end = start + header.length + rest.length;
  if (rest === '' && end < source.length)
    refuse(
      source,
      start,
      `only spaces and then a comment may follow ${header}; start the text on the next line, or put it all in quotes`,
    );
  const stated = Number(header.replace(/\D/g, ''));
  const indent = stated ? Math.max(outer, 0) + stated : detectedIndent(source, end, Math.max(outer + 1, 1));
  let text = '';
  let breaks = 0;
  let mayFold = false;
  while (end < source.length) {
    const spaces = Math.min(matchAt(INDENTATION, source, end).length, indent);
    const line = matchAt(REST_OF_LINE, source, end + spaces);
    if (spaces < indent && line.startsWith('\t')) refuse(source, end, MISPLACED_TAB);
    if (spaces < indent && line !== '') break;
    if (line !== '') {
      const folds = header.startsWith('>') && !/^[ \t]/.test(line);
      text += (mayFold && folds ? '\n'.repeat(breaks - 1) || ' ' : '\n'.repeat(breaks)) + line;
      mayFold = folds;
      breaks = 0;
    }
    const lineBreak = matchAt(END_OF_LINE, source, end + spaces + line.length);
    if (lineBreak) breaks++;
    end += spaces + line.length + lineBreak.length;
  }
  if (header.includes('+')) return { text: text + '\n'.repeat(breaks), end };
  return { text: text && breaks > 0 && !header.includes('-') ? `${text}\n` : text, end };
}
