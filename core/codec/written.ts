import type { Path, Problem } from '../errors/problem.ts';
import { statedOrder } from '../model/class-order.ts';
import type { DeclaredNode } from '../model/declarations.ts';
import { holdsUserValues, isUnset } from '../model/field-changes.ts';
import { statusOf, TESTING } from '../model/placement.ts';
import type { Classes, Section } from '../model/records.ts';
import { untagged } from '../model/tagged.ts';
import { isEmpty, type JsonObject, objectOf, own } from '../values/json.ts';
import type { Hash, Params, Value } from '../values/value.ts';
import { asHash, inOwnOrder, isPlain, namedEntries, OrderedHash, plainOf } from '../values/value.ts';
import { exactText } from './exact-text.ts';
import { NO_ROLE } from './records.ts';

// Records as people write them, in an inventory or in constructs. Values there are more than JSON, `classes` is a
// map or a list in their order, and null means that a node has no role or no environment.

/** The entries of `classes` as a list: each item is a name, or a map from one name to its parameters. */
function listedClasses(items: Value[]): [string, Value][] | undefined {
  const entries = items.map((item): [string, Value][] =>
    typeof item === 'string' ? [[item, null]] : namedEntries(item),
  );
  return entries.every(({ length }) => length === 1) ? entries.flat() : undefined;
}

/** The order that a map of classes states, or null if it goes by name. A map cannot place the class `role`. */
export function orderOfClassMap(classes: Value, role: Value | undefined): string[] | null {
  const names = namedEntries(classes).flatMap(([name]) => (name === role ? [] : name));
  return statedOrder(null, names, names);
}

/** Moves the order of the classes to `class_order`. Only a list can give the class `role` another place than the first. */
function withClassMap(fields: Params, role: Value | undefined): Params {
  if (fields.classes instanceof OrderedHash) {
    return { ...fields, class_order: fields.class_order ?? orderOfClassMap(fields.classes, role) };
  }
  const listed = Array.isArray(fields.classes) ? listedClasses(fields.classes) : undefined;
  if (!listed) return fields;
  const further = listed.filter(([name, params]) => name !== fields.role || name === '' || params !== null);
  return { ...fields, classes: objectOf(further), class_order: listed.map(([name]) => name) };
}

/** Empty text is more likely a variable that was not set, so only null means that a written node has no role. */
export function emptyRoleProblem({ role }: { role?: unknown }, path: Path): Problem[] {
  return role === '' ? [{ path: [...path, 'role'], message: 'is empty; for a node without a role, give null' }] : [];
}

/**
 * A written record with the API's fields, ready for the check of its shape and then for decoding. What is malformed stays
 * so, and a record that has those fields already stays as it is. `name` is for a record that stands under its name.
 */
export function fromWritten(written: Hash, section: Section = 'nodes', name?: string): Params {
  const given = objectOf(namedEntries(written));
  const fields = withClassMap(given, section === 'roles' ? (name ?? given.name) : given.role);
  if (fields.role === null) fields.role = NO_ROLE;
  if (fields.verbatim === true && (fields.environment ?? null) === null) {
    Object.assign(fields, { environment: TESTING, no_environment: true });
  }
  for (const field of Object.keys(fields)) {
    const value = fields[field] as Value;
    if (!holdsUserValues(field) && !isPlain(value)) fields[field] = plainOf(value);
  }
  return fields;
}

/** The same for a record that has come through Terraform. */
export function fromTagged(record: object, section: Section): Params {
  return fromWritten(untagged(record as JsonObject) as Hash, section);
}

/** A verbatim node in the form that `fromWritten` gives. Like a node of an inventory, it stands under its certname. */
export function fromVerbatim({ role, environment, params, classes, class_order, enc_variables }: DeclaredNode): Params {
  return {
    role: role ?? NO_ROLE,
    environment: statusOf(environment),
    no_environment: environment === null,
    params: asHash(params, true),
    classes: objectOf(Object.entries(classes).map(([name, its]) => [name, asHash(its, true)])),
    class_order,
    verbatim: true,
    enc_variables,
  };
}

interface Decoded {
  role?: string | null;
  params?: Params;
  classes?: Classes;
  default_params?: Params;
  class_order?: string[] | null;
  verbatim?: boolean;
}

function isWorthWriting([field, value]: [string, unknown]): boolean {
  if (holdsUserValues(field)) return !isEmpty(value ?? {});
  if (value === '') return field !== 'description';
  return field === 'role' || (field !== 'no_environment' && !isUnset(field, value));
}

/** A decoded record as it is written. Where `survives` says that the file cannot hold a value, `exact` repeats it. */
export function toWritten(record: object, survives: (value: Value) => boolean = () => true): Hash {
  const { class_order, ...fields } = record as Decoded;
  const { params = {}, classes = {}, verbatim = false } = fields;
  const paramsOf = (name: string): Hash => asHash(own(classes, name) ?? {}, verbatim);
  // The role's bare name in a list only gives its place, so a role that is also a class of the node keeps its map.
  const isBare = (name: string): boolean => (name === fields.role ? !own(classes, name) : isEmpty(paramsOf(name)));
  const item = (name: string): Value => (isBare(name) ? name : { [name]: paramsOf(name) });
  const written = {
    ...fields,
    params: asHash(params, verbatim),
    classes: class_order?.map(item) ?? objectOf(Object.keys(classes).map((name) => [name, paramsOf(name)])),
  };
  const exact = exactText(fields, false, survives);
  return inOwnOrder(objectOf(Object.entries({ ...written, exact }).filter(isWorthWriting)));
}
