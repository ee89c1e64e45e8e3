import { withoutEscapes } from '../text/escapes.ts';

// Reads the value of a setting in a text of unknown syntax. Each reader looks at little more than it returns.

export interface SettingValue {
  /** The value without its quotes and escapes. */
  text: string;
  /** The value as it stands in the text, without its quotes. */
  written: string;
  end: number;
  /** A list or a map, whose `text` has the entries. */
  isCollection?: boolean;
}

/** Returns the match of a sticky or global pattern from `index` on. */
export function matchFrom(pattern: RegExp, text: string, index: number): RegExpExecArray | null {
  pattern.lastIndex = index;
  return pattern.exec(text);
}

/** Reads up to the first match of the global pattern `stop`. */
export function bareAt(text: string, start: number, stop: RegExp): SettingValue {
  const end = matchFrom(stop, text, start)?.index ?? text.length;
  const written = text.slice(start, end).trim();
  return { text: written, written, end };
}

/** In single quotes, YAML doubles a quote and Ruby escapes it. A backslash before the last quote is YAML's. */
const ESCAPE_OR_END: Record<string, RegExp> = {
  '"': /\\.|"/gs,
  "'": /''|\\'(?![\s,}\]]|$)|\\\\|'/g,
  '"""': /\\.|"""/gs,
  "'''": /'''/g,
};

/** Returns nothing if no quote opens at `start`, or if it is never closed. */
export function quotedAt(text: string, start: number): SettingValue | undefined {
  const quote = matchFrom(/"""|'''|["']/y, text, start)?.[0] ?? '';
  const pattern = ESCAPE_OR_END[quote];
  if (!pattern) return undefined;
  let found = matchFrom(pattern, text, start + quote.length);
  while (found && found[0] !== quote) found = pattern.exec(text);
  if (!found) return undefined;
  const written = text.slice(start + quote.length, found.index);
  const plain = quote.startsWith('"') ? withoutEscapes(written) : written.replace(/['\\]'/g, "'");
  return { text: plain, written, end: found.index + quote.length };
}

/** Reads from the bracket at `start` to the one that closes it, or to the end of the text. */
export function bracketedAt(text: string, start: number): SettingValue {
  let depth = 0;
  let end = start;
  do {
    const found = matchFrom(/[[\]{}"]/g, text, end);
    if (!found) return { text: text.slice(start + 1), written: '', end: text.length, isCollection: true };
    if (found[0] !== '"') depth += '[{'.includes(found[0]) ? 1 : -1;
    end = found[0] === '"' ? (quotedAt(text, found.index)?.end ?? text.length) : found.index + 1;
  } while (depth > 0);
  return { text: text.slice(start + 1, end - 1), written: '', end, isCollection: true };
}

/** Reads the lines after `start` that YAML puts under a key in this column. */
export function indentedAt(text: string, start: number, column: number): SettingValue {
  let end = start;
  for (;;) {
    const [line = '', indent = '', rest = ''] = matchFrom(/\r?\n([ \t]*)([^\r\n]*)/y, text, end) ?? [];
    const isUnder = rest === '' || indent.length > column || (indent.length === column && rest.startsWith('- '));
    if (line === '' || !isUnder) break;
    end += line.length;
  }
  const written = text.slice(start, end);
  return { text: written, written: written.trim(), end };
}

const ENTITIES: Record<string, string> = { amp: '&', lt: '<', gt: '>', quot: '"', apos: "'" };

export function withoutEntities(text: string): string {
  return text.replace(/&(?:(amp|lt|gt|quot|apos)|#(\d{1,5}|x[\da-f]{1,5}));/g, (_entity, name, code) =>
    name ? (ENTITIES[name] ?? '') : String.fromCodePoint(Number(`0${code}`)),
  );
}

/** Reads the content of an XML element. Returns nothing unless a closing tag follows it. */
export function contentAt(text: string, start: number): SettingValue | undefined {
  const data = matchFrom(/\s*<!\[CDATA\[/y, text, start);
  if (data) return bareAt(text, start + data[0].length, /\]\]>/g);
  const content = bareAt(text, start, /</g);
  return text.startsWith('</', content.end) ? { ...content, text: withoutEntities(content.text) } : undefined;
}

/** Undoes the escapes of a URL. Text that is not escaped soundly stays as it is. */
export function withoutPercents(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}
