import type { Path } from '../errors/problem.ts';
import { clearSecretsIn } from '../values/clear-secrets.ts';
import { isJsonObject, type Json, type JsonObject } from '../values/json.ts';
import { secretsInText } from '../values/text-secrets.ts';
import { withoutBlanks } from './blanks.ts';

// Finds the values that a record has under the key that is to be redacted.

export interface Secret {
  /** The path of the secret, with dots between the steps. */
  key: string;
  /** The last step of the path that is not the index of a list. */
  name: string;
  text: string;
}

/** Turns a key as plans and warnings write it, such as `a[0]["b"]`, into the dotted form `a.0.b`. */
export function dottedKey(key: string): string {
  return key.replace(/\[(\d+)\]|\["([^"]*)"\]/g, (_all, index, name) => `.${index ?? name}`);
}

/** `setting` is given if the key goes on into a text, and names one of its settings. */
type PathAndValue = [path: Path, value: Json, setting?: string];

function childrenOf([path, value]: PathAndValue): PathAndValue[] {
  if (Array.isArray(value)) return value.map((item, index) => [[...path, index], item]);
  return Object.entries(isJsonObject(value) ? value : {}).map(([key, item]) => [[...path, key], item]);
}

/** A key may itself hold dots, so every way to read the path is tried. */
function foundAt(parent: PathAndValue, dotted: string): PathAndValue[] {
  const [path, value] = parent;
  if (typeof value === 'string') {
    const names = Array.from(secretsInText(value), ({ name }) => name);
    const setting = names.find((name) => name !== undefined && `.${dotted}`.endsWith(`.${name}`));
    return setting === undefined ? [] : [[path, value, setting]];
  }
  return childrenOf(parent).flatMap((child) => {
    const step = String(child[0].at(-1));
    if (step === dotted) return [child];
    return dotted.startsWith(`${step}.`) ? foundAt(child, dotted.slice(step.length + 1)) : [];
  });
}

function scalarsIn(found: PathAndValue): PathAndValue[] {
  return typeof found[1] === 'object' ? childrenOf(found).flatMap(scalarsIn) : [found];
}

/** Only the secrets of a hash are taken. It also holds values such as a port, which must not be blanked everywhere. */
function redactableIn(found: PathAndValue): PathAndValue[] {
  const [path, value] = found;
  if (Array.isArray(value)) return childrenOf(found).flatMap(redactableIn);
  if (!isJsonObject(value)) return scalarsIn(found);
  const secrets = new Set(clearSecretsIn(value, path).map((each) => each.join('.')));
  return scalarsIn(found).filter(([each]) => secrets.has(each.join('.')));
}

/** A text is a secret as a whole, and so is each secret inside it, which may have copies of its own. */
function secretsOf([path, value, setting]: PathAndValue): Secret[] {
  const key = path.join('.');
  const whole = { key, name: String(path.findLast((step) => typeof step === 'string')), text: String(value) };
  const inside = [...secretsInText(whole.text)]
    .filter(({ name }) => setting === undefined || name === setting)
    .map(({ name, text }) => (name === undefined ? { ...whole, text } : { key: `${key}.${name}`, name, text }));
  return [whole, ...inside];
}

/** The texts and numbers that a row has under a dotted key. A bare name is that of a parameter. */
export function secretsAt(row: JsonObject | null | undefined, key: string): Secret[] {
  const params = row?.params ?? row?.default_params ?? {};
  const fields = { params, default_params: params, classes: row?.classes ?? {} };
  const named = key.includes('.') ? foundAt([[], fields], key) : [];
  return (named.length > 0 ? named : foundAt([[], params], key))
    .flatMap(redactableIn)
    .filter(([, value]) => typeof value !== 'boolean')
    .flatMap(secretsOf)
    .filter(({ text }) => withoutBlanks(text).trim() !== '');
}
