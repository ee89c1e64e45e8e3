import { refusal } from '../errors/encapi-error.ts';
import type { Path } from '../errors/problem.ts';
import { isDefinitionKind, KIND_NAMES, KINDS, type Kind, type Section } from '../model/records.ts';
import type { ResourceKind } from '../model/resources.ts';
import { withNotSecret } from '../model/secrets.ts';
import { holdsLate, LATE, type Sections } from '../model/tagged.ts';
import { samePlainForm } from '../values/compare.ts';
import { parseJsonUnrounded } from '../values/numbers.ts';
import { isHash, namedEntries, type Params, plainOf, type Value } from '../values/value.ts';
import { exactFields, exactProblem, exactText, type Values } from './exact-text.ts';
import { fromWritten } from './written.ts';

// Turns the arguments of a resource, as they are written in HCL, into a desired set with the API's fields. `LATE` stands for
// each unknown value. What is malformed stays so, for the server to refuse.

export interface ResourceSet {
  set: Sections;
  /** The paths of its placeholders. */
  unknown: Path[];
  /** For a stack: the fields that are sensitive in tofu, once they are known. */
  sensitive?: string[];
}

/** For each field of values, how many maps lie between it and a parameter. */
const DEPTHS: Record<string, number> = { params: 1, default_params: 1, classes: 2 };
export const PLACEHOLDER = '(known after apply)';

export function nameFieldOf(kind: ResourceKind): 'certname' | 'name' {
  return kind === 'node' ? 'certname' : 'name';
}

function wrong(path: Path, message: string): Error {
  return refusal('invalid', [{ path, message }]);
}

/** The Go provider takes parameters as JSON in a string. */
function withoutJsonText(value: Value, path: Path): Value {
  if (typeof value !== 'string' || value === LATE) return value;
  try {
    return parseJsonUnrounded(value) as Value;
  } catch {
    throw wrong(path, 'must be a map, or the result of jsonencode');
  }
}

/** Adds the parameters of `exact` to those of HCL. One that both have must be the same but for order and types. */
function withStated(given: Value | undefined, stated: Value | undefined, depth: number, path: Path): Value | undefined {
  if (stated === undefined || given === LATE) return given;
  if (depth === 0) {
    if (given === undefined || samePlainForm(stated, given)) return stated;
    if (holdsLate(given)) return given;
    throw wrong(path, 'differs from its text in `exact`; keep only one of the two');
  }
  if (given !== undefined && given !== null && !isHash(given)) return given;
  const own = new Map(namedEntries(given));
  const merged = namedEntries(stated).map(([name, value]) => [
    name,
    withStated(own.get(name), value, depth - 1, [...path, name]),
  ]);
  const names = new Set(merged.map(([name]) => name));
  return Object.fromEntries([...merged, ...[...own].filter(([name]) => !names.has(name))]);
}

/** A parameter is unknown as a whole if any part of it is. */
function withPlaceholders(value: Value, depth: number, path: Path, unknown: Path[]): Value {
  if (!holdsLate(value)) return value;
  if (depth > 0 && isHash(value)) {
    const entries = Object.entries(value as Params);
    return Object.fromEntries(
      entries.map(([name, its]) => [name, withPlaceholders(its, depth - 1, [...path, name], unknown)]),
    );
  }
  unknown.push(path);
  return PLACEHOLDER;
}

function refuseRounding(value: Value, path: Path): void {
  if (value === Number.POSITIVE_INFINITY)
    throw wrong(path, 'this number cannot be kept exactly; round it, or write it as a string');
  const entries = Array.isArray(value) ? [...value.entries()] : namedEntries(value);
  for (const [step, item] of entries) refuseRounding(item, [...path, step]);
}

function exactOf({ params, default_params, classes, verbatim }: Params): string | null {
  const ifHash = (value: Value | undefined): Params => (isHash(value) ? (value as Params) : {});
  const ofClasses = Object.fromEntries(namedEntries(classes).map(([name, its]) => [name, ifHash(its)]));
  const values: Values = { params: ifHash(params), default_params: ifHash(default_params), classes: ofClasses };
  return exactText(values, verbatim === true);
}

function apiRecord(kind: Kind, written: Params, index: number, unknown: Path[]): Params {
  const { section } = KINDS[kind];
  const at: Path = [section, String(written[nameFieldOf(kind)])];
  const given = Object.fromEntries(
    Object.entries(written).filter(([field, value]) => value !== null || field === 'role'),
  );
  if (given.role === '') throw wrong([...at, 'role'], 'is empty; for a node without a role, give null');
  if (Array.isArray(given.classes) && given.classes.includes(LATE)) given.classes = LATE;
  const { exact = '', ...fields } = fromWritten(given, section);
  const problem = typeof exact === 'string' ? exact !== LATE && exactProblem(exact) : 'must be text';
  if (problem) throw wrong([...at, 'exact'], problem);
  const values = kind === 'role' ? 'default_params' : 'params';
  const stated = exact === LATE ? {} : exactFields(String(exact));
  const misplaced = Object.keys(stated).find((field) => field !== values && field !== 'classes');
  if (misplaced) throw wrong([...at, 'exact'], `has ${misplaced}, but a ${kind} has its parameters under ${values}`);
  if (exact === LATE) Object.assign(fields, { [values]: LATE, classes: LATE });
  for (const [field, depth] of Object.entries(DEPTHS)) {
    const own =
      fields[field] !== undefined && depth === 1 ? withoutJsonText(fields[field], [...at, field]) : fields[field];
    const merged = withStated(own, stated[field], depth, [...at, field]);
    if (merged !== undefined) fields[field] = merged;
  }
  const known = Object.fromEntries(
    Object.entries(fields).map(([field, value]) => [
      field,
      withPlaceholders(value, DEPTHS[field] ?? 0, [section, index, field], unknown),
    ]),
  );
  refuseRounding(known, at);
  const text = exactOf(known);
  return { ...(plainOf(known) as Params), ...(text && { exact: text }) };
}

/** The records of one argument of a stack, each with its name. A list of names stands for definitions without values. */
export function recordsOfStack(kind: Kind, given: Value | undefined): [key: string, record: Params][] | undefined {
  const { section } = KINDS[kind];
  const nameField = nameFieldOf(kind);
  if (given === undefined || given === null) return undefined;
  if (given === LATE) return [[LATE, { [nameField]: LATE }]];
  if (Array.isArray(given) && isDefinitionKind(kind)) return given.map((name) => [String(name), { name }]);
  if (!isHash(given)) throw wrong([section], `must be a map from the ${nameField} of each ${kind} to its fields`);
  return namedEntries(given).map(([key, record]) => {
    if (record === LATE) return [key, { [nameField]: key, ...LATE_RECORDS[kind] }];
    if (record !== null && !isHash(record)) throw wrong([section, key], 'must be a map of fields');
    const fields = Object.fromEntries(namedEntries(record));
    return [key, { ...fields, [nameField]: fields[nameField] ?? key }];
  });
}

const LATE_RECORDS: Record<Kind, Params> = {
  node: { certname: LATE },
  group: { name: LATE },
  role: { default_params: LATE, classes: LATE },
  environment: { description: LATE },
};

/** A record with what the arguments of its stack say for all records. */
export function inStack(kind: Kind, record: Params, { not_secret = null }: Params): Params {
  if (holdsLate(not_secret)) throw wrong(['not_secret'], 'must be known when the plan is made');
  return kind === 'environment' ? record : withNotSecret(record, not_secret as string[] | null);
}

/** `written` has the arguments of the resource that are fields of its record, or sections of its stack. */
export function setOfResource(kind: ResourceKind, written: Params): ResourceSet {
  const unknown: Path[] = [];
  const sections = KIND_NAMES.flatMap((each): [Section, Params[]][] => {
    const { section } = KINDS[each];
    const own = each === kind ? [written] : undefined;
    const records =
      kind === 'stack'
        ? recordsOfStack(each, written[section])?.map(([, record]) => inStack(each, record, written))
        : own;
    return records ? [[section, records.map((record, index) => apiRecord(each, record, index, unknown))]] : [];
  });
  const { sensitive_fields: fields } = written;
  const sensitive = Array.isArray(fields) && !holdsLate(fields) ? fields.map(String) : undefined;
  return { set: Object.fromEntries(sections), unknown, ...(sensitive && { sensitive }) };
}
