import { RE2JS } from 're2js';
import { LIMITS } from '../errors/limits.ts';
import { messageOf } from '../errors/message.ts';
import { printable, quote, shorten } from '../text/display.ts';

// The condition `regex`. An agent chooses the text, so only RE2's expressions are taken, which need linear time.

export interface Regex {
  source: string;
  /** Every text that it finds something in starts with this. */
  prefix: string;
  /** The most steps that one character can take. */
  size: number;
  fits: (text: string) => boolean;
}

function prefixOf(source: string): string {
  const literal = source.includes('|') ? undefined : /^\^((?:(?:[\w-]|\\\.)(?![*?{]))+)/.exec(source)?.[1];
  return literal?.replaceAll('\\', '') ?? '';
}

/** The compiled expression, or else what is wrong with it. */
export function parseRegex(source: string): Regex | string {
  if (source === '') return 'is empty, and would fit any text';
  if (source.length > LIMITS.regexSize) return `is longer than ${LIMITS.regexSize} characters; use a list`;
  const inner = /^\/(.+)\/(i?)$/s.exec(source);
  if (inner)
    return `write it without the slashes, as ${quote(`${inner[2] && '(?i)'}${inner[1]}`)}; if a slash is meant, write it as [/]`;
  try {
    const compiled = RE2JS.compile(source);
    const size = compiled.programSize();
    if (size > LIMITS.regexSize)
      return `unfolds into more than ${LIMITS.regexSize} steps; repeat with + or *, not a count`;
    // Unlike `test`, a matcher keeps no cache of states, which could grow to megabytes for each expression.
    return { source, prefix: prefixOf(source), size, fits: (text) => compiled.matcher(text).find() };
  } catch (error) {
    return `${printable(shorten(messageOf(error), 200))}; use the syntax of RE2, which has no backreferences and no lookaround`;
  }
}
