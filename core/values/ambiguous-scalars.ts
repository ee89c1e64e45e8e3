import { Foreign, type Scalar } from './value.ts';
import { readAsPsych, readAsPyYaml } from './yaml-scalars.ts';
import { yamlValue } from './yaml-writer.ts';

// Bare words that one person means as text and another as a Boolean or a number. Every text is true in Puppet, and no
// text is a Float, so neither reading may be guessed.

/** Text such as the mode `0640`, the time `12:30` or a MAC address of digits. Nobody means the number that YAML 1.1 reads. */
const MEANT_AS_TEXT = /^0\d+$|:/;

/** The Boolean or null that a word such as `no` or `False` could stand for. */
export function keywordMeaning(text: string): boolean | null | undefined {
  return /^(?:yes|no|on|off|true|false|null)$/i.test(text) ? (readAsPsych(text) as boolean | null) : undefined;
}

/** For a bare scalar that an inventory would keep as text: the other value that it could stand for, as it is written. */
export function otherMeaning(text: string): string | undefined {
  const keyword = keywordMeaning(text);
  if (keyword !== undefined) return String(keyword);
  if (!/^[-+.\d]/.test(text) || MEANT_AS_TEXT.test(text)) return undefined;
  const number = Number(text);
  const read: Scalar = readAsPyYaml(text);
  if (typeof read === 'string' || read instanceof Foreign)
    return Number.isFinite(number) ? yamlValue(number) : undefined;
  // A Float with more digits than a double has would be rounded.
  return /\.\d{16}/.test(text) ? `!!float ${text}` : yamlValue(read, 'inventory');
}

/** `asText` and `other` are the two spellings that say what is meant. */
export function ambiguity(text: string, asText: string, other: string): string {
  return `${text} is ambiguous; write ${asText} for the text, or else ${other}`;
}
