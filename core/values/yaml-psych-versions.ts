import type { Path } from '../errors/problem.ts';
import { unlessSecret } from '../errors/secret-names.ts';
import { quote } from '../text/display.ts';
import { Foreign, type Scalar } from './value.ts';
import { readAsPsych } from './yaml-scalars.ts';
import { yamlValue } from './yaml-writer.ts';

// The bare scalars on which Psych 3.0 to 5 disagree. Which one reads a document depends on the Ruby of each compiler.

/** Text that some versions of Psych read as a number, and others keep as text or fail on. */
export class VersionDependent extends Foreign {
  constructor(
    text: string,
    readonly number: Scalar,
  ) {
    super(text, `${quote(text)} without quotes, which only some versions of Ruby read as ${yamlValue(number)}`);
  }

  refusalAt(path: Readonly<Path>): string {
    const [text, number] = [quote(this.text), yamlValue(this.number)].map((each) => unlessSecret(path, each));
    return `the versions of Ruby disagree on whether this is a number; write ${text} for the text, or ${number} for the number`;
  }
}

/** Up to 3.1, Psych drops every comma and underscore before it looks for an integer, unless the text starts like a word. */
function isIntegerToOldest(text: string): boolean {
  return !/^[+,]?_/.test(text) && /^[-+]?(?:0b[01]+|0[0-7]*|[1-9]\d*|0x[\da-fA-F]+)$/.test(text.replace(/[_,]/g, ''));
}

/** From 5.2 on, Psych is the strictest. What it takes for an integer, every version does. */
function isIntegerToNewest(text: string): boolean {
  if (/^[-+]?[1-9]/.test(text)) return !/[_,](?!\d)/.test(text);
  return /^[-+]?0(?:[bx]|[_,]*[0-7]|$)/.test(text);
}

/** Psych looks for keywords in each line of a short text, and takes these letters for `s` and `ff`. */
function hidesKeyword(text: string): boolean {
  if (!/^.{0,5}$/su.test(text) || !/[\n\u017f\ufb00]/.test(text)) return false;
  const lines = text.replaceAll('\u017f', 's').replaceAll('\ufb00', 'ff').split('\n');
  return lines.some((line) => /^(?:null|yes|true|on|no|false|off)$/i.test(line));
}

/** Reads a bare scalar as every version of Psych does. It is foreign if they differ, or if Puppet fails on it. */
export function readAsEveryPsych(text: string): Scalar {
  if (hidesKeyword(text)) return new Foreign(text, 'text that Ruby may take for a boolean or for null');
  // Psych knows the plus sign of infinity from 4.0.2 on.
  if (/^\+\.inf$/i.test(text)) return new VersionDependent(text, readAsPsych(text));
  if (/^[-+,\d]/.test(text) && /[_,]/.test(text) && isIntegerToOldest(text) && !isIntegerToNewest(text)) {
    const number = readAsPsych(text.replace(/[_,]/g, ''));
    return number instanceof Foreign ? number : new VersionDependent(text, number);
  }
  return readAsPsych(text);
}
