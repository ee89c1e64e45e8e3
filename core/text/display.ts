/** Escapes control characters, so that untrusted text is safe on one line of a terminal or a log. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u2028\u2029]/gu, escapeCodeUnit);
}

/** Escapes all but printable ASCII. Headers cannot carry more, and Terraform would normalise Unicode. */
export function asciiOnly(text: string): string {
  return text.replace(/[^ -~]/g, escapeCodeUnit);
}

export function escapeCodeUnit(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
}

export function shorten(text: string, length = 80): string {
  return text.length > length ? `${text.slice(0, length).toWellFormed()}...` : text;
}

export function quote(text: string): string {
  return printable(JSON.stringify(shorten(text)));
}

export function counted(count: number, noun: string, plural = `${noun}s`): string {
  return `${count} ${count === 1 ? noun : plural}`;
}

/** The first few names of a list. */
export function someOf(names: string[]): string {
  return printable(names.slice(0, 5).join(', ')) + (names.length > 5 ? ', ...' : '');
}
