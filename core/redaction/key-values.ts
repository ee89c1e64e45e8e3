import type { Path } from '../errors/problem.ts';
import { clearSecretsIn } from '../values/clear-secrets.ts';
import { isJsonObject, type Json, type JsonObject } from '../values/json.ts';
import { withoutBlanks } from './blanks.ts';

// Finds the values that a record has under the key that is to be redacted.

export interface Secret {
  /** Where it stands, with dots between the steps. */
  key: string;
  /** The nearest key of a hash above it. */
  name: string;
  text: string;
}

/** A key as plans and warnings write it, with its steps between dots. */
export function dottedKey(key: string): string {
  return key.replace(/\[(\d+)\]|\["([^"]*)"\]/g, (_all, index, name) => `.${index ?? name}`);
}

type Found = [path: Path, value: Json];

function childrenOf([path, value]: Found): Found[] {
  if (Array.isArray(value)) return value.map((item, index) => [[...path, index], item]);
  return Object.entries(isJsonObject(value) ? value : {}).map(([key, item]) => [[...path, key], item]);
}

/** A key may itself hold dots, so every way to read the path is tried. */
function foundAt(parent: Found, dotted: string): Found[] {
  return childrenOf(parent).flatMap((child) => {
    const step = String(child[0].at(-1));
    if (step === dotted) return [child];
    return dotted.startsWith(`${step}.`) ? foundAt(child, dotted.slice(step.length + 1)) : [];
  });
}

function scalarsIn(found: Found): Found[] {
  return typeof found[1] === 'object' ? childrenOf(found).flatMap(scalarsIn) : [found];
}

/** A hash also holds values such as a port or `production`, which must not be blanked all over the history. */
function chosenIn(found: Found): Found[] {
  const [path, value] = found;
  if (Array.isArray(value)) return childrenOf(found).flatMap(chosenIn);
  if (!isJsonObject(value)) return scalarsIn(found);
  const secrets = new Set(clearSecretsIn(value, path).map((each) => each.join('.')));
  return scalarsIn(found).filter(([each]) => secrets.has(each.join('.')));
}

/** The texts and numbers that a row has under a dotted key. A bare name is that of a parameter. */
export function secretsAt(row: JsonObject | null | undefined, key: string): Secret[] {
  const params = row?.params ?? row?.default_params ?? {};
  const fields = { params, default_params: params, classes: row?.classes ?? {} };
  const named = key.includes('.') ? foundAt([[], fields], key) : [];
  return (named.length > 0 ? named : foundAt([[], params], key))
    .flatMap(chosenIn)
    .filter(([, value]) => typeof value !== 'boolean' && withoutBlanks(String(value)).trim() !== '')
    .map(([path, value]) => ({
      key: path.join('.'),
      name: String(path.findLast((step) => typeof step === 'string')),
      text: String(value),
    }));
}
