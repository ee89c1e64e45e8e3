import { getScalarValue, SCALAR_STYLE, type ScalarEvent } from 'js-yaml';
import { quote } from '../text/display.ts';

// The scalars of text that is read for a host's answer with nobody there to mend it: the field `exact`, and what the
// fallback passes on. Any change here changes those answers at an upgrade.

/** Ruby's parser takes these for line breaks, and js-yaml does not. */
const RUBY_LINE_BREAK = /[\u0085\u2028\u2029]/;

/** js-yaml drops the empty lines after an escaped line break, and Ruby keeps them. */
function doubleQuotedInRuby(written: string, event: ScalarEvent): string {
  const escaped = written.replace(/\\\\|\\\r?\n((?:[ \t]*\r?\n)+)/g, (match, emptyLines?: string) =>
    emptyLines ? `${'\\n'.repeat(emptyLines.split('\n').length - 1)}\\\n` : match,
  );
  return getScalarValue(escaped, { ...event, valueStart: 0, valueEnd: escaped.length });
}

/** Returns the text of a scalar that js-yaml has parsed, adjusted to Ruby's reading. Throws where that is not one scalar. */
export function storedText(source: string, event: ScalarEvent, inBrackets: boolean): string {
  const written = source.slice(event.valueStart, event.valueEnd);
  if (RUBY_LINE_BREAK.test(written)) {
    throw new Error('Ruby takes U+0085, U+2028 and U+2029 for line breaks; write them as escapes in double quotes');
  }
  if (event.style === SCALAR_STYLE.DOUBLE_QUOTED && written.includes('\n')) return doubleQuotedInRuby(written, event);
  const text = getScalarValue(source, event);
  if (event.style === SCALAR_STYLE.PLAIN && inBrackets && /^[:?]/.test(text)) {
    throw new Error(`inside brackets, Ruby does not read ${quote(text)} as one scalar; put it in quotes`);
  }
  // js-yaml ends a block scalar with a line break even where the file has none.
  const isBlock = event.style === SCALAR_STYLE.LITERAL_BLOCK || event.style === SCALAR_STYLE.FOLDED_BLOCK;
  if (!isBlock || event.valueEnd < source.length) return text;
  const lastLine = written.split(/[\r\n]/).at(-1) ?? '';
  return lastLine.length > event.indent ? text.replace(/\n$/, '') : text;
}
