// The backslash escapes of JSON, YAML and Ruby.

const CHARACTERS: Record<string, string> = {
  n: '\n',
  r: '\r',
  t: '\t',
  b: '\b',
  f: '\f',
  v: '\v',
  a: '\x07',
  e: '\x1b',
};

/** Undoes one level of escapes. One that none of these languages has stays as it is. */
export function withoutEscapes(text: string): string {
  return text.replace(
    /\\(?:(u[\da-fA-F]{4}|U00(?:0[\da-fA-F]|10)[\da-fA-F]{4}|x[\da-fA-F]{2})|([nrtbfvae"'\\/#$]))/g,
    (_escape, code, sign) => (code ? String.fromCodePoint(Number(`0x${code.slice(1)}`)) : (CHARACTERS[sign] ?? sign)),
  );
}

const LETTERS = new Map(Object.entries(CHARACTERS).map(([letter, character]) => [character, letter]));

/** Returns the letter that stands for a control character after a backslash, if one does. */
export function letterOfEscape(character: string): string | undefined {
  return LETTERS.get(character);
}
