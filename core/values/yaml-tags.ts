import type { Path } from '../errors/problem.ts';
import { quote } from '../text/display.ts';
import { Float, Foreign, float, isInteger, RubySymbol, type Scalar } from './value.ts';
import { readAsEveryPsych, VersionDependent } from './yaml-psych-versions.ts';
import { readAsPsych } from './yaml-scalars.ts';

// Reads scalars that have a YAML tag. Each function throws if the tag and the text give no value.

/** Shortens `!<tag:yaml.org,2002:str>` to `!!str`. */
export function shortTag(tag: string): string {
  return tag.replace(/^!<(.*)>$/, '$1').replace(/^tag:yaml\.org,2002:/, '!!');
}

function mismatch(tag: string, text: string): Error {
  return new Error(`${quote(text)} does not fit the tag ${tag}`);
}

function taggedFloat(tag: string, text: string): Scalar {
  const read = readAsPsych(text);
  if (typeof read === 'number' || typeof read === 'bigint') return float(Number(read));
  if (read instanceof Float) return read;
  if (/^[-+]?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?$/.test(text)) return float(Number(text));
  throw mismatch(tag, text);
}

const TEXT_TAGS = new Set(['!', '!!str', '!!python/unicode', '!!python/str']);
const SYMBOL_TAG = /^!ruby\/sym/;
const TYPE_TAGS = new Map<string, (value: Scalar) => boolean>([
  ['!!int', isInteger],
  ['!!bool', (value) => typeof value === 'boolean'],
  ['!!null', (value) => value === null],
]);

function unsupportedTag(tag: string): Error {
  return new Error(`the tag ${quote(tag)} is not supported; put text that starts with ! in quotes`);
}

/** Reads a tag that states one of Puppet's types, and refuses any other. */
export function readTagged(tag: string, text: string): Scalar {
  if (TEXT_TAGS.has(tag)) return text;
  if (tag === '!!float') return taggedFloat(tag, text);
  if (SYMBOL_TAG.test(tag)) return new RubySymbol(text);
  const fits = TYPE_TAGS.get(tag);
  if (!fits) throw unsupportedTag(tag);
  if (!fits(readAsPsych(text))) throw mismatch(tag, text);
  return readAsPsych(text);
}

function taggedBinary(text: string): string {
  const bytes = atob(text.replace(/[^A-Za-z0-9+/]/g, ''));
  if (/^\p{ASCII}*$/u.test(bytes)) return bytes;
  throw new Error('binary data beyond ASCII cannot be kept; write it as text');
}

/** Whether Psych would make a Ruby object for this tag. Puppet allows no objects but Symbols. */
export function namesRubyClass(tag: string): boolean {
  return /^!(?:ruby\/|(?:str|seq|map):|!?(?:omap|set)$)/.test(tag);
}

const STRING_TAG = /^(?:!!?str|!ruby\/string)$/;
const BINARY_TAG = /^!!?binary$/;

/** Reads a tagged scalar as Psych does, which ignores a tag that it does not know. */
export function readTaggedAsPsych(tag: string, text: string): Scalar {
  if (STRING_TAG.test(tag)) return text;
  if (tag === '!!float' || tag === '!float') return taggedFloat(tag, text);
  if (BINARY_TAG.test(tag)) return taggedBinary(text);
  if (SYMBOL_TAG.test(tag)) return new RubySymbol(text);
  if (namesRubyClass(tag)) throw unsupportedTag(tag);
  return loadable(readAsPsych(text));
}

/** The same, but it throws where the versions of Psych differ, and on base64 that decoders read differently. */
export function readTaggedAsEveryPsych(tag: string, text: string, path: Readonly<Path>): Scalar {
  if (BINARY_TAG.test(tag)) {
    const digits = text.replace(/[ \n]/g, '');
    if (digits.length % 4 > 0 || !/^[A-Za-z\d+/]*={0,2}$/.test(digits))
      throw new Error(`the value of ${tag} is not base64; write it as text`);
  } else if (!STRING_TAG.test(tag) && !SYMBOL_TAG.test(tag)) loadable(readAsEveryPsych(text), path);
  return readTaggedAsPsych(tag, text);
}

/** Returns the scalar, or throws if Puppet would fail on it, or not always read the same. */
export function loadable(value: Scalar, path: Readonly<Path> = []): Scalar {
  if (value instanceof VersionDependent) throw new Error(value.refusalAt(path));
  if (value instanceof Foreign) throw new Error(`Puppet cannot take ${value.description}; put it in quotes`);
  return value;
}
