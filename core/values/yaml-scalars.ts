import type { Json } from './json.ts';
import { isExactNumber } from './numbers.ts';
import { yamlNumber } from './yaml-writer.ts';

// What an unquoted scalar means to each of the three readers that matter: us, PyYAML and Psych.

export interface Reading {
  /** The nearest value that encapi can store. */
  value: Json;
  /** Set when that is not the same thing: what the reader really holds, such as "the Float 1.0". */
  foreign?: string;
}

function integer(text: string, value: bigint): Reading {
  const digits = String(text.startsWith('-') ? -value : value);
  return isExactNumber(digits) ? { value: Number(digits) } : { value: digits, foreign: `the Integer ${digits}` };
}

/** Binary, octal, decimal or hexadecimal, with any separators. */
function positionalInteger(text: string): Reading {
  const digits = text.replace(/[-+_,]/g, '').replace(/^0(?=\d)/, '0o');
  return /^0[bx]$/.test(digits) ? { value: text, foreign: 'a malformed number' } : integer(text, BigInt(digits));
}

function float(text: string, value: number): Reading {
  if (Number.isNaN(value)) return { value: text, foreign: 'the Float NaN' };
  if (!Number.isFinite(value)) return { value: text, foreign: `the Float ${value}` };
  const wholeFloat = Number.isInteger(value) && Math.abs(value) < 1e21;
  return wholeFloat ? { value: value + 0, foreign: `the Float ${value.toFixed(1)}` } : { value };
}

/** `fields` are worth 60 to the power of `places - 1`, `places - 2` and so on. */
function sexagesimal(text: string, fields: number[], places: number): Reading {
  const value = fields.reduce((sum, field, index) => sum + field * 60 ** (places - 1 - index), 0);
  if (text.includes('.')) return float(text, value);
  return Number.isSafeInteger(value) ? { value } : { value: text, foreign: `the base-60 Integer ${text}` };
}

function fieldsOf(text: string): number[] {
  return text.replaceAll('_', '').split(':').map(Number);
}

function nonFinite(text: string): Reading {
  return float(text, /nan/i.test(text) ? Number.NaN : Number(text.replace(/\.inf/i, 'Infinity')));
}

const TIME = /^-?\d{4}-\d\d?-\d\d?(?:[Tt]|[ \t]+)\d\d?:\d\d:\d\d(?:\.\d*)?(?:[ \t]*(?:Z|[-+]\d\d?:?(?:\d\d)?))?$/;

/** By PyYAML's rules. Cobbler writes with it, so this gives what Cobbler stored. */
export function readAsPyYaml(text: string): Reading {
  if (/^(?:|~|null|Null|NULL)$/.test(text)) return { value: null };
  if (/^(?:yes|Yes|YES|true|True|TRUE|on|On|ON)$/.test(text)) return { value: true };
  if (/^(?:no|No|NO|false|False|FALSE|off|Off|OFF)$/.test(text)) return { value: false };
  if (/^[-+]?(?:0b[01_]+|0[0-7_]+|0|[1-9][\d_]*|0x[\da-fA-F_]+)$/.test(text)) return positionalInteger(text);
  if (/^[-+]?(?:[1-9][\d_]*(?::[0-5]?\d)+|\d[\d_]*(?::[0-5]?\d)+\.[\d_]*)$/.test(text)) {
    const fields = fieldsOf(text).map((field) => (text.startsWith('-') ? -Math.abs(field) : field));
    return sexagesimal(text, fields, fields.length);
  }
  if (/^(?:[-+]?\d[\d_]*\.[\d_]*|\.\d[\d_]*)(?:[eE][-+]\d+)?$/.test(text)) {
    return float(text, Number(text.replaceAll('_', '')));
  }
  if (/^(?:[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN))$/.test(text)) return nonFinite(text);
  const isTime = TIME.test(text) && !/^-|[-+]\d{3,4}$/.test(text);
  if (isTime || /^\d{4}-\d\d-\d\d$/.test(text)) return { value: text, foreign: `the date ${text}` };
  return { value: text };
}

/** By the rules of Ruby's Psych, which is how Puppet reads an ENC's output. */
export function readAsPsych(text: string): Reading {
  if (/^(?:|~|null)$/i.test(text)) return { value: null };
  if (/^(?:yes|true|on)$/i.test(text)) return { value: true };
  if (/^(?:no|false|off)$/i.test(text)) return { value: false };
  if (TIME.test(text) || /^\d{4}-(?:1[012]|0?\d)-(?:[12]\d|3[01]|0?\d)$/.test(text)) {
    return { value: text, foreign: `the date ${text}, which fails the whole run` };
  }
  if (/^(?:[-+]?\.inf|\.nan)$/i.test(text)) return nonFinite(text);
  if (/^:./.test(text)) return { value: text.slice(1), foreign: `the Symbol ${text.slice(1)}` };
  // Psych takes the first field for hours even when there are only two, and gives the sign to it alone.
  if (/^[-+]?\d[\d_]*(?::[0-5]?\d){1,2}(?:\.[\d_]*)?$/.test(text)) return sexagesimal(text, fieldsOf(text), 3);
  if (/^[-+]?(?:\d[\d_,]*\.\d*|\.\d+)(?:[eE][-+]\d+)?$/.test(text))
    return float(text, Number(text.replace(/[_,]/g, '')));
  if (/^[-+]?(?:0b[01_,]+|0[0-7_,]+|0|[1-9](?:[_,]?\d)*|0x[\da-fA-F_,]+)$/.test(text)) return positionalInteger(text);
  return { value: text };
}

const KEYWORDS = new Map<string, Json>([
  ...['', '~', 'null', 'Null', 'NULL'].map((word): [string, Json] => [word, null]),
  ...['true', 'True', 'TRUE'].map((word): [string, Json] => [word, true]),
  ...['false', 'False', 'FALSE'].map((word): [string, Json] => [word, false]),
]);

/** By the inventory's rule: a number only when it would be written back the same way, else the text as typed. */
export function readAsTyped(text: string): Json {
  const keyword = KEYWORDS.get(text);
  if (keyword !== undefined) return keyword;
  if (!/^-?\d/.test(text)) return text;
  const number = Number(text);
  return Number.isFinite(number) && (text === String(number) || text === yamlNumber(number)) ? number : text;
}

/** Whether text that `readAsTyped` kept may have been meant as a number or a boolean. */
export function looksTyped(text: string): boolean {
  if (/^(?:yes|no|on|off)$/i.test(text)) return true;
  return /^[-+.\d]/.test(text) && (Number.isFinite(Number(text)) || typeof readAsPyYaml(text).value === 'number');
}
