import type { Path } from '../core/errors/problem.ts';
import { isAtSecret, unlessSecret } from '../core/errors/secret-names.ts';
import { quote, shorten } from '../core/text/display.ts';
import { ambiguity, otherMeaning } from '../core/values/ambiguous-scalars.ts';
import type { Scalar } from '../core/values/value.ts';
import { readAsJson, readAsTyped, readKeyAsTyped } from '../core/values/yaml-scalars.ts';

// What a scalar without quotes means in an inventory. One that is refused comes back as text, so that reading can go on.

export type BareReader = (text: string, path: Readonly<Path>, refuse: (message: string) => void) => Scalar;

export const bareInJson: BareReader = (text, path, refuse) => {
  const value = readAsJson(text);
  if (value === undefined) refuse(`${unlessSecret(path, quote(text))} is not JSON; put text in quotes`);
  return value === undefined ? text : value;
};

/** A key within a value is an Integer if it is in plain decimal, and otherwise text. */
export const bareKeyInValue: BareReader = (text, _path, refuse) => {
  const keyword = /^(?:true|false|null)$/i.exec(text)?.[0].toLowerCase();
  if (keyword)
    refuse(ambiguity(`the key ${text}`, quote(text), `!!${keyword === 'null' ? 'null' : 'bool'} ${keyword}`));
  return readKeyAsTyped(text);
};

export const bareInYaml: BareReader = (text, path, refuse) => {
  if (/^-?\u00a0|:\u00a0/.test(text))
    refuse('has a no-break space, which YAML does not take for a space; type a space, or put the text in quotes');
  const value = readAsTyped(text);
  const other = value === text ? otherMeaning(text) : undefined;
  if (other === undefined) return value;
  refuse(
    isAtSecret(path)
      ? 'could be text or a value of another type; for the text, put it in quotes'
      : ambiguity(shorten(text), quote(text), shorten(other)),
  );
  return value;
};
