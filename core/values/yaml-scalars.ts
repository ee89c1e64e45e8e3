import { LIMITS } from '../errors/limits.ts';
import { isExactNumber } from './numbers.ts';
import { Foreign, float, integer, RubySymbol, type Scalar } from './value.ts';
import { yamlNumber } from './yaml-writer.ts';

// What a bare scalar means to each of the three readers that matter: an inventory, PyYAML and Psych.

export type ScalarReader = (text: string) => Scalar;

function malformed(text: string): Foreign {
  return new Foreign(text, `the malformed number ${text}`);
}

function overlong(text: string): Foreign | undefined {
  const limit = LIMITS.integerDigits;
  return text.length > limit ? new Foreign(text, `a number of more than ${limit} digits`) : undefined;
}

/** Reads a binary, octal, decimal or hexadecimal integer, with any separators. */
function positionalInteger(text: string): Scalar {
  const digits = text.replace(/[-+_,]/g, '').replace(/^0(?=\d)/, '0o');
  if (/^0[bx]$/.test(digits)) return malformed(text);
  return overlong(digits) ?? integer(text.startsWith('-') ? -BigInt(digits) : BigInt(digits));
}

/** `fields` are worth 60 to the power of `places - 1`, `places - 2` and so on. */
function sexagesimal(text: string, fields: string[], places: number): Scalar {
  const worth = (index: number): number => places - 1 - index;
  if (text.includes('.')) return float(fields.reduce((sum, field, at) => sum + Number(field) * 60 ** worth(at), 0));
  return (
    overlong(text) ?? integer(fields.reduce((sum, field, at) => sum + BigInt(field) * 60n ** BigInt(worth(at)), 0n))
  );
}

function nonFinite(text: string): Scalar {
  return float(/nan/i.test(text) ? Number.NaN : Number(text.replace(/\.inf/i, 'Infinity')));
}

const TIME = /^-?\d{4}-\d\d?-\d\d?(?:[Tt]|[ \t]+)\d\d?:\d\d:\d\d(?:\.\d*)?(?:[ \t]*(?:Z|[-+]\d\d?:?(?:\d\d)?))?$/;

function date(text: string): Foreign {
  return new Foreign(text, `the date ${text}`);
}

/** Reads a bare scalar as PyYAML does. Cobbler writes with PyYAML, so this gives what Cobbler stored. */
export function readAsPyYaml(text: string): Scalar {
  if (/^(?:|~|null|Null|NULL)$/.test(text)) return null;
  if (/^(?:yes|Yes|YES|true|True|TRUE|on|On|ON)$/.test(text)) return true;
  if (/^(?:no|No|NO|false|False|FALSE|off|Off|OFF)$/.test(text)) return false;
  if (/^[-+]?(?:0b[01_]+|0[0-7_]+|0|[1-9][\d_]*|0x[\da-fA-F_]+)$/.test(text)) return positionalInteger(text);
  if (/^[-+]?(?:[1-9][\d_]*(?::[0-5]?\d)+|\d[\d_]*(?::[0-5]?\d)+\.[\d_]*)$/.test(text)) {
    const fields = text.replace(/[-+_]/g, '').split(':');
    return sexagesimal(text, text.startsWith('-') ? fields.map((field) => `-${field}`) : fields, fields.length);
  }
  if (/^(?:[-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)(?:[eE][-+]\d+)?$/.test(text))
    return float(Number(text.replaceAll('_', '')));
  if (/^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/.test(text)) return nonFinite(text);
  const isTime = TIME.test(text) && !/^-|[-+]\d{3,4}$/.test(text);
  return isTime || /^\d{4}-\d\d-\d\d$/.test(text) ? date(text) : text;
}

/** Returns the start of the field that Ruby's `to_i` and `to_f` would read. */
function leadingNumber(field: string): string {
  return field.match(/^[-+]?\d+(?:_\d+)*(?:\.\d+(?:_\d+)*)?/)?.[0].replaceAll('_', '') ?? '0';
}

/** Reads a bare scalar as Ruby's Psych does, and so as Puppet does. A foreign scalar fails the whole document. */
export function readAsPsych(text: string): Scalar {
  if (/^[1-9]\d{0,14}$/.test(text)) return Number(text);
  if (/^(?:|~|null)$/i.test(text)) return null;
  if (/^(?:yes|true|on)$/i.test(text)) return true;
  if (/^(?:no|false|off)$/i.test(text)) return false;
  if (!/^[-+.:\d]/.test(text) || text.includes('\n')) return text;
  if (TIME.test(text) || /^\d{4}-(?:1[012]|0?\d)-(?:[12]\d|3[01]|0?\d)$/.test(text)) return date(text);
  if (/^(?:[-+]?\.inf|\.nan)$/i.test(text)) return nonFinite(text);
  if (/^:./s.test(text)) return new RubySymbol((text.match(/^:(["'])(.*)\1/s)?.[2] ?? text).replace(/^:/, ''));
  // Psych takes the first field for hours even when there are only two, and gives the sign to it alone.
  if (/^[-+]?\d[\d_]*(?::[0-5]?\d){1,2}(?:\.[\d_]*)?$/.test(text)) {
    return sexagesimal(text, text.split(':').map(leadingNumber), 3);
  }
  if (/^[-+]?\.[eE][-+]\d+$/.test(text)) return malformed(text);
  if (/^[-+]?(?:\d[\d_,]*\.\d*|\.\d+)(?:[eE][-+]\d+)?$/.test(text)) return float(Number(text.replace(/[_,]/g, '')));
  if (/^[-+]?(?:0b[01_,]+|0[0-7_,]+|0|[1-9](?:[_,]?\d)*|0x[\da-fA-F_,]+)$/.test(text)) return positionalInteger(text);
  return text;
}

const KEYWORDS = new Map<string, Scalar>([
  ...['', '~', 'null', 'Null', 'NULL'].map((word): [string, Scalar] => [word, null]),
  ...['true', 'True', 'TRUE'].map((word): [string, Scalar] => [word, true]),
  ...['false', 'False', 'FALSE'].map((word): [string, Scalar] => [word, false]),
]);

/** In an inventory, a key is an Integer if it is in plain decimal, and else the text as typed. */
export function readKeyAsTyped(text: string): Scalar {
  return /^(?:0|-?[1-9]\d*)$/.test(text) && !overlong(text) ? integer(BigInt(text)) : text;
}

/** In an inventory, a bare scalar is a number only if it would be written back the same way, and else text. */
export function readAsTyped(text: string): Scalar {
  const keyword = KEYWORDS.get(text);
  if (keyword !== undefined) return keyword;
  if (!/^-?\d/.test(text)) return text;
  const number = Number(text);
  const isAsWritten = Number.isFinite(number) && (text === String(number) || text === yamlNumber(number));
  return isAsWritten ? number : readKeyAsTyped(text);
}

const JSON_NUMBER = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?$/;

/**
 * In JSON a number with a fraction or an exponent is a Float, as it is to Ruby. One that would be rounded comes back as Infinity, which
 * validation refuses by its path. Undefined if the text is not JSON.
 */
export function readAsJson(text: string): Scalar | undefined {
  const typed = readAsTyped(text);
  if (typeof typed !== 'string') return typed;
  if (!JSON_NUMBER.test(text)) return undefined;
  if (!isExactNumber(text)) return Number.POSITIVE_INFINITY;
  return /[.eE]/.test(text) ? float(Number(text)) : Number(text);
}
