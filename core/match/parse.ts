import { type Path, Problems } from '../errors/problem.ts';
import { quote } from '../text/display.ts';
import { wildcardTest } from '../text/wildcard.ts';
import { isEmpty, isJsonObject, type Json, type JsonObject } from '../values/json.ts';
import { subnetBits } from './addresses.ts';
import { BOUNDS, type BoundName, isBound, isBoundName } from './bounds.ts';
import {
  FACT_SOURCES,
  type FactSource,
  factPathProblem,
  fieldOf,
  INVALID_FIELD,
  isFactField,
  isFactSource,
  isSentField,
  partsOfField,
  stepsOf,
} from './fact-paths.ts';
import { parseRegex } from './regex.ts';
import type { Rule } from './rule.ts';
import { asciiLowerCase, PARAMETER_FIELD, parameterOf, SUBJECT_FIELDS, textOf } from './subject.ts';

// Reads the `match` of a group as a rule. A part that has a problem holds for no host.

const MATCH_FIELDS = [...SUBJECT_FIELDS, 'params', ...FACT_SOURCES, 'any', 'not'];
const FACT_CONDITIONS = ['regex', ...Object.keys(BOUNDS)];

/** Where a condition stands. */
interface Place {
  field: string;
  path: Path;
  problems: Problems;
  isStored?: boolean;
}

function refuse({ problems, path }: Omit<Place, 'field'>, message: string): Rule {
  problems.error(path, message);
  return { kind: 'any', rules: [] };
}

function under<Within extends { path: Path }>(place: Within, step: string | number): Within {
  return { ...place, path: [...place.path, step] };
}

function anyOf<Within extends { path: Path }>(
  given: Json,
  place: Within,
  parse: (item: Json, at: Within) => Rule,
): Rule {
  if (!Array.isArray(given)) return parse(given, place);
  return { kind: 'any', rules: given.map((item, index) => anyOf(item, under(place, index), parse)) };
}

function parseSubnet(subnet: Json, place: Place): Rule {
  const { field, path } = place;
  const bits = typeof subnet === 'string' ? subnetBits(subnet) : undefined;
  if (bits !== undefined) return { kind: 'subnet', field, path, subnet: String(subnet), bits };
  const what = typeof subnet === 'string' ? quote(subnet) : 'this';
  return refuse(place, `${what} is not a subnet; write it like 198.18.30.0/24 or 2001:db8:30::/48`);
}

function parseRegexTest(source: Json, place: Place): Rule {
  const regex = typeof source === 'string' ? parseRegex(source) : 'must be text';
  return typeof regex === 'string'
    ? refuse(place, regex)
    : { kind: 'regex', field: place.field, path: place.path, ...regex };
}

/** As a number, the release 8.10 has become 8.1 before encapi sees it. */
function fractionProblem(given: Json): string | undefined {
  if (typeof given !== 'number' || Number.isSafeInteger(given)) return undefined;
  return 'put this number in quotes, with all its digits; without them, 8.10 and 8.1 are the same';
}

function parseBound(name: BoundName, given: Json, place: Place): Rule {
  const bound = textOf(given) ?? '';
  const problem = fractionProblem(given) ?? (isBound(bound) ? undefined : 'needs a number, such as 9 or "8.10"');
  return problem ? refuse(place, problem) : { kind: 'bound', field: place.field, path: place.path, name, bound };
}

function parsePattern(given: Json, place: Place): Rule {
  const { field, path } = place;
  const problem = isFactField(field) ? fractionProblem(given) : undefined;
  const text = textOf(given);
  if (problem || text === undefined)
    return refuse(place, problem ?? 'this number cannot be compared; write it as a string');
  const isOfName = field === 'certname' || (isFactField(field) && !isSentField(field));
  const pattern = isOfName ? asciiLowerCase(text) : text;
  // HCL and JSON give the release 9.0 as 9.
  const isRelease = typeof given === 'number' && isFactField(field);
  const fits = isRelease ? (its: string) => its === pattern || its === `${pattern}.0` : wildcardTest(pattern);
  return { kind: 'pattern', field, path, pattern, fits };
}

function adviceFor(field: string): string {
  const keys = isFactField(field)
    ? [...FACT_CONDITIONS, 'in_subnet']
    : parameterOf(field) === undefined
      ? []
      : ['in_subnet'];
  return `give a value, a list of values, or a map with ${keys.length > 0 ? `${keys.join(', ')} or not` : 'not'}`;
}

function unknownCondition(key: string, field: string): string {
  if (isFactField(field))
    return `unknown condition; ${adviceFor(field)}. To look inside a map, write the path as ${quote(`${partsOfField(field).path}.${key}`)}`;
  if (field === 'certname' && key === 'regex') return 'write it as trusted: {certname: {regex: ...}}';
  return `unknown condition; ${adviceFor(field)}`;
}

function parseNamedCondition(key: string, given: Json, place: Place): Rule {
  const isFact = isFactField(place.field);
  if (key === 'not') return { kind: 'not', rule: parseCondition(given, place) };
  if (key === 'in_subnet' && (isFact || parameterOf(place.field) !== undefined))
    return anyOf(given, place, parseSubnet);
  if (isFact && key === 'regex') return anyOf(given, place, parseRegexTest);
  return isFact && isBoundName(key) ? parseBound(key, given, place) : refuse(place, unknownCondition(key, place.field));
}

function parseCondition(condition: Json, at: Place): Rule {
  return anyOf(condition, at, (given, place): Rule => {
    if (given === null) return { kind: 'unset', field: place.field, path: place.path };
    if (!isJsonObject(given)) return parsePattern(given, place);
    if (isEmpty(given)) return refuse(place, `is empty; ${adviceFor(place.field)}`);
    const rules = Object.entries(given).map(([key, inner]) => parseNamedCondition(key, inner, under(place, key)));
    return { kind: 'all', rules };
  });
}

function parseFactCondition(source: FactSource, path: string, condition: Json, at: Omit<Place, 'field'>): Rule {
  const place = at.isStored ? { ...at, problems: new Problems() } : at;
  const problem = factPathProblem(source, path);
  const field = fieldOf(source, stepsOf(path) ?? []);
  const rule = problem ? refuse(place, problem) : parseCondition(condition, { ...place, field });
  return at.isStored && place.problems.errorCount > 0 ? { kind: 'unset', field: INVALID_FIELD, path: at.path } : rule;
}

/** `section` is `params`, `facts` or `trusted`. */
function parseSection(section: string, given: Json, at: Omit<Place, 'field'>): Rule | Rule[] {
  if (!isJsonObject(given) || isEmpty(given))
    return refuse(at, `needs a map from ${isFactSource(section) ? 'path' : 'name'} to condition`);
  return Object.entries(given).map(([name, condition]) => {
    const place = under(at, name);
    if (isFactSource(section)) return parseFactCondition(section, name, condition, place);
    return parseCondition(condition, { ...place, field: PARAMETER_FIELD + name });
  });
}

function parseFields(match: Json, at: Omit<Place, 'field'>): Rule {
  if (!isJsonObject(match) || isEmpty(match)) {
    return refuse(at, 'needs a map with a condition; to match every node, write certname: "*"');
  }
  const rules = Object.entries(match).flatMap(([field, given]): Rule | Rule[] => {
    const place = under(at, field);
    if (!MATCH_FIELDS.includes(field)) return refuse(place, `unknown field; the fields are ${MATCH_FIELDS.join(', ')}`);
    if (field === 'not') return { kind: 'not', rule: anyOf(given, place, parseFields) };
    if (field === 'any') {
      const isList = Array.isArray(given) && given.length > 0;
      return isList
        ? anyOf(given, place, parseFields)
        : refuse(place, 'needs a list of matches, of which one must hold');
    }
    return field === 'params' || isFactSource(field)
      ? parseSection(field, given, place)
      : parseCondition(given, { ...place, field });
  });
  return { kind: 'all', rules };
}

export function parseMatch(match: Json, path: Path, problems: Problems): Rule {
  return parseFields(match, { path, problems });
}

/** Postgres cannot check a condition on facts. So one that is not valid is no problem here, and is never decided. */
export function parseStoredMatch(match: Json, path: Path, problems: Problems): Rule {
  return parseFields(match, { path, problems, isStored: true });
}

/** The match that has just this condition, as it is written. */
export function matchOn(field: string, condition: Json): JsonObject {
  const name = parameterOf(field);
  if (name !== undefined) return { params: { [name]: condition } };
  if (!isFactField(field)) return { [field]: condition };
  const { source, path } = partsOfField(field);
  return { [source]: { [path]: condition } };
}
