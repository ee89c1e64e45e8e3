/** The line ending that a text uses first. */
export function lineEndingOf(text: string): string {
  return /\r\n?|\n/.exec(text)?.[0] ?? '\n';
}

interface Edit {
  start: number;
  end: number;
  text: string;
}

/** Gathers changes to ranges of a text, and makes them in one pass. All offsets are those of the original. */
export class TextEdits {
  private readonly lineEnding: string;
  private readonly edits: Edit[] = [];

  constructor(readonly text: string) {
    this.lineEnding = lineEndingOf(text);
  }

  /** Insertions at one place come out in the order of the calls. */
  replace(start: number, end: number, text = ''): void {
    if (start < end || text) this.edits.push({ start, end, text: text.replace(/\r\n?|\n/g, this.lineEnding) });
  }

  /** `start` and `end` are ends of lines. */
  replaceLines(start: number, end: number, lines: string[] = []): void {
    this.replace(start, end, lines.map((line) => `\n${line}`).join(''));
  }

  touches(start: number, end: number): boolean {
    return this.edits.some((edit) => edit.start <= end && edit.end >= start);
  }

  lineStart(offset: number): number {
    let start = offset;
    while (start > 0 && !'\r\n'.includes(this.text.charAt(start - 1))) start--;
    return start;
  }

  /** The offset is that of the line break. */
  lineEnd(offset: number): number {
    let end = offset;
    while (end < this.text.length && !'\r\n'.includes(this.text.charAt(end))) end++;
    return end;
  }

  previousLineEnd(offset: number): number {
    const start = this.lineStart(offset);
    return Math.max(0, start - (this.text.endsWith('\r\n', start) ? 2 : 1));
  }

  column(offset: number): number {
    return offset - this.lineStart(offset);
  }

  startsLine(offset: number): boolean {
    return this.text.slice(this.lineStart(offset), offset).trim() === '';
  }

  restOfLine(offset: number): string {
    return this.text.slice(offset, this.lineEnd(offset));
  }

  /** The end of the line, or of the comment lines right below it that are indented past `column`. */
  endOfCommentsBelow(offset: number, column: number): number {
    const end = this.lineEnd(offset);
    const next = end + (this.text.startsWith('\r\n', end) ? 2 : 1);
    const indent = /^ *(?=#)/.exec(this.restOfLine(next))?.[0].length ?? 0;
    return indent > column ? this.endOfCommentsBelow(next, column) : end;
  }

  /** The end of the nearest line above that is not a comment. */
  endAboveComments(offset: number): number {
    let end = this.previousLineEnd(offset);
    while (end > 0 && /^\s*#/.test(this.restOfLine(this.lineStart(end)))) end = this.previousLineEnd(end);
    return end;
  }

  result(): string {
    const pieces: string[] = [];
    let copied = 0;
    for (const { start, end, text } of this.edits.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
      pieces.push(this.text.slice(copied, start), text);
      copied = Math.max(copied, end);
    }
    return pieces.join('') + this.text.slice(copied);
  }
}
