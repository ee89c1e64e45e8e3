import { EVENT_ID } from 'js-yaml';
import { LIMITS } from '../errors/limits.ts';
import { messageOf } from '../errors/message.ts';
import type { Path } from '../errors/problem.ts';
import type { Classes } from '../model/records.ts';
import { samePlainForm, sameValue } from '../values/compare.ts';
import { objectOf } from '../values/json.ts';
import { Recent } from '../values/recent.ts';
import type { Hash, Params, Value } from '../values/value.ts';
import { asHash, isHash, isPlain, namedEntries, OrderedHash } from '../values/value.ts';
import { parseYaml, unusualEvents } from '../values/yaml-parser.ts';
import { AS_STORED, readYaml } from '../values/yaml-reader.ts';
import { yamlValue } from '../values/yaml-writer.ts';

// A record is stored and sent as plain JSON, for auditors and the Go clients. Its field `exact` adds what JSON cannot
// hold, as YAML: `{params: {ports: {443: https, 80: http}}}`. Each parameter there counts only while its plain form
// equals the JSON, so an edit of the JSON wins and leaves the other parameters as they were.

/** The fields of a node, role or group that hold users' values. Any of them may hold more than JSON. */
export interface EncodedValues {
  params?: Value;
  classes?: Value;
  default_params?: Value;
  exact?: string | null;
  verbatim?: boolean | null;
}

/** The same fields as Puppet gets them. In a verbatim node, the order of the names counts too. */
export interface Values {
  params: Params;
  classes: Classes;
  default_params: Params;
}

const FIELDS = ['params', 'classes', 'default_params'];

function parse(exact: string): Hash {
  if (exact.length > LIMITS.exactCharacters) throw new Error(`it has more than ${LIMITS.exactCharacters} characters`);
  const yaml = parseYaml(exact);
  if (unusualEvents(yaml).some(({ type }) => type === EVENT_ID.ALIAS)) throw new Error('it may not have aliases');
  const [document = {}] = readYaml(yaml, AS_STORED);
  const isSound =
    isHash(document) && namedEntries(document).every(([field, its]) => FIELDS.includes(field) && isHash(its));
  if (isSound) return document;
  throw new Error(`it must be a map that has only maps, under ${FIELDS.join(', ')}`);
}

interface Parsed {
  fields: Map<string, Value>;
  problem?: string;
}

const KEPT_CHARACTERS = 50_000;
/** A text is checked and then decoded, many nodes have the same one, and parsing is most of the cost. */
const recentlyParsed = new Recent<string, Parsed>(KEPT_CHARACTERS);

/** Text that cannot be read has no fields. Only psql can store such text. */
function parseFields(exact: string): Parsed {
  try {
    return { fields: new Map(namedEntries(parse(exact))) };
  } catch (error) {
    return { fields: new Map(), problem: `cannot be used: ${messageOf(error)}` };
  }
}

function parsed(exact: string): Parsed {
  return recentlyParsed.get(exact) ?? recentlyParsed.set(exact, parseFields(exact), exact.length);
}

export function exactProblem(exact: string): string | undefined {
  return parsed(exact).problem;
}

/** The fields of a text. It has none if it cannot be read. */
export function exactFields(exact: string): Params {
  return objectOf(parsed(exact).fields);
}

/** One text with the fields of both. Those of `given` win. */
export function mergedExact(stored: string | undefined, given: string | null | undefined): string | null {
  if (!stored || !given) return given ?? stored ?? null;
  return yamlValue(objectOf([...parsed(stored).fields, ...parsed(given).fields]), 'ruby');
}

/** The text with its fields changed by `change`. Undefined if it cannot be read. */
export function changedExact(exact: string, change: (fields: Params) => Value): string | undefined {
  const { fields, problem } = parsed(exact);
  if (problem) return undefined;
  const before = objectOf(fields);
  const after = change(objectOf(fields));
  return sameValue(before, after) ? exact : yamlValue(after, 'ruby');
}

type OnOutdated = (path: Path) => void;

function byName(hash: Value | undefined): Params {
  if (hash instanceof OrderedHash) return objectOf(namedEntries(hash));
  return isHash(hash) ? hash : {};
}

function decodeParams(
  given: Value | undefined,
  exact: Value | undefined,
  ordered: boolean,
  onOutdated?: OnOutdated,
): Params {
  if (exact === undefined && !ordered) return byName(given);
  const values = new Map(namedEntries(given));
  const stated = namedEntries(exact);
  for (const [name, value] of stated) {
    const plain = values.get(name);
    if (samePlainForm(value, plain)) values.set(name, value);
    else if (plain !== undefined && !isPlain(value)) onOutdated?.([name]);
  }
  const order = ordered && exact instanceof OrderedHash ? stated.filter(([name]) => values.has(name)) : [];
  return objectOf([...order, ...values]);
}

/** `onOutdated` gets the path of each parameter whose exact text no longer counts. */
export function decodeValues(record: EncodedValues, onOutdated?: OnOutdated): Values {
  if (!record.exact && !record.verbatim && namedEntries(record.classes).length === 0) {
    return { params: byName(record.params), classes: {}, default_params: byName(record.default_params) };
  }
  const exact = record.exact ? parsed(record.exact).fields : undefined;
  const ordered = record.verbatim === true;
  const decode = (given: Value | undefined, its: Value | undefined, at: Path): Params =>
    decodeParams(given, its, ordered, onOutdated && ((path) => onOutdated([...at, ...path])));
  const ofClasses = new Map(namedEntries(exact?.get('classes')));
  return {
    params: decode(record.params, exact?.get('params'), ['params']),
    classes: objectOf(
      namedEntries(record.classes).map(([name, its]) => [name, decode(its, ofClasses.get(name), ['classes', name])]),
    ),
    default_params: decode(record.default_params, exact?.get('default_params'), ['default_params']),
  };
}

function nonEmpty(entries: [string, Hash | undefined][]): Params | undefined {
  const present = entries.filter((entry): entry is [string, Hash] => entry[1] !== undefined);
  return present.length > 0 ? objectOf(present) : undefined;
}

/** The text for what JSON would lose of these values, if anything. The same values always give the same text. */
export function exactText(
  { params, classes, default_params }: Partial<Values>,
  ordered: boolean,
  survives: (value: Value) => boolean = isPlain,
): string | null {
  if (!ordered && survives([params ?? null, classes ?? null, default_params ?? null])) return null;
  const lost = (its: Params = {}): Hash | undefined => {
    const hash = asHash(its, ordered);
    if (hash instanceof OrderedHash) return hash;
    const entries = Object.entries(its).filter(([, value]) => !survives(value));
    return entries.length > 0 ? objectOf(entries) : undefined;
  };
  const document = nonEmpty([
    ['params', lost(params)],
    ['classes', nonEmpty(Object.entries(classes ?? {}).map(([name, its]) => [name, lost(its)]))],
    ['default_params', lost(default_params)],
  ]);
  return document ? yamlValue(document, 'ruby') : null;
}
