import type { Path, Problems } from '../errors/problem.ts';
import { quote } from '../text/display.ts';
import { isEmpty, objectOf } from '../values/json.ts';
import { entriesOf, isHash, namedEntries, type Params, RubySymbol, type Value, valueAt } from '../values/value.ts';
import type { Classification } from './classification.ts';

// What Puppet takes from the map that an ENC prints.

export interface EncAnswer {
  classes: Classification['classes'];
  /** Without one, the agent chooses. */
  environment: string | undefined;
  parameters: Params;
  /** The Hiera data that Puppet Enterprise's classifier gives a node. encapi serves none. */
  configData?: Value;
}

export const ENC_FIELDS = ['classes', 'environment', 'parameters'];

/** The fields that Puppet uses. It takes `:classes` for `classes`, and of the two the later. */
export function encFields(document: Value): Map<string, Value> {
  return new Map(namedEntries(document).filter(([name]) => ENC_FIELDS.includes(name)));
}

function isName(value: Value): value is string | RubySymbol {
  return typeof value === 'string' || value instanceof RubySymbol;
}

function isUnset(value: Value | undefined): value is undefined | null | false {
  return value === undefined || value === null || value === false;
}

/** Puppet turns each key into text, so `:rack` is `rack`. */
function paramsOf(hash: Value, path: Path, problems: Problems): Params {
  const seen = new Set<string>();
  const entries = namedEntries(hash);
  for (const [name] of entries) {
    if (seen.has(name)) problems.error([...path, name], 'is given in two spellings; keep one');
    seen.add(name);
  }
  return objectOf(entries);
}

function classParameters(name: string | RubySymbol, given: Value, problems: Problems): Params {
  const path = ['classes', String(name)];
  if (isUnset(given) || given === '' || (Array.isArray(given) && given.length === 0)) return {};
  if (!isHash(given)) problems.error(path, 'must be a map of class parameters, or empty');
  const params = paramsOf(given, path, problems);
  if (typeof name === 'string' || isEmpty(params)) return params;
  problems.error(
    path,
    `Puppet ignores the parameters of a class that is written as a Symbol; write ${name}, or remove them`,
  );
  return {};
}

function classesOf(classes: Value | undefined, problems: Problems): EncAnswer['classes'] {
  if (isUnset(classes)) return [];
  if (!isHash(classes) && !Array.isArray(classes)) {
    problems.error(['classes'], 'must be a list of names, or a map of names to parameters');
    return [];
  }
  const listed: Value[][] = Array.isArray(classes) ? classes.map((name) => [name]) : entriesOf(classes);
  const byName = new Map<string, Params>();
  for (const [index, [name = null, given = null]] of listed.entries()) {
    if (isName(name))
      byName.set(String(name), {
        ...byName.get(String(name)),
        ...classParameters(name, given, problems),
      });
    else problems.error(['classes', index], 'must be the name of a class; to give parameters, make `classes` a map');
  }
  return [...byName];
}

function environmentOf(environment: Value | undefined, problems: Problems): string | undefined {
  if (isUnset(environment)) return undefined;
  if (isName(environment)) return String(environment);
  const advice = typeof environment === 'object' ? '' : `; write it as ${quote(String(environment))}`;
  problems.error(['environment'], `must be text${advice}`);
  return undefined;
}

/** The answer in a document. An error means that Puppet fails on it too, or that it cannot be kept. */
export function toEncAnswer(document: Value, problems: Problems): EncAnswer {
  const fields = encFields(document);
  const parameters = fields.get('parameters');
  if (!isUnset(parameters) && !isHash(parameters)) problems.error(['parameters'], 'must be a map');
  for (const [key] of isHash(document) ? entriesOf(document) : []) {
    if (!isName(key)) problems.error([String(key)], 'Puppet allows only text as a key at the top of a document');
  }
  const configData = valueAt(document, 'config_data');
  return {
    ...(namedEntries(configData).length > 0 && { configData }),
    classes: classesOf(fields.get('classes'), problems),
    environment: environmentOf(fields.get('environment'), problems),
    parameters: paramsOf(parameters ?? null, ['parameters'], problems),
  };
}
