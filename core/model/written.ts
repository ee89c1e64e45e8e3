import type { Path, Problem } from '../errors/problem.ts';
import type { JsonObject } from '../values/json.ts';
import { own } from '../values/json.ts';
import type { Entry, Hash, Params, Value } from '../values/value.ts';
import { hashOf, inOwnOrder, isPlain, namedEntries, plainOf } from '../values/value.ts';
import { NO_ROLE } from './class-order.ts';
import { asHash, decodeValues, type EncodedValues, exactProblem, exactText, type OnOutdated } from './exact.ts';
import { TESTING } from './placement.ts';
import type { Section } from './records.ts';

// A record as people write it, in an inventory or in constructs, and as the API has it. Written, values are
// more than JSON, `classes` may be a list that states their order, and the role may be null.

/** The entries of `classes` as a list: each item is a name, or a map from one name to its parameters. */
function listedClasses(items: Value[]): [string, Value][] | undefined {
  const entries = items.map((item): [string, Value][] =>
    typeof item === 'string' ? [[item, null]] : namedEntries(item),
  );
  return entries.every(({ length }) => length === 1) ? entries.flat() : undefined;
}

/** Only a node can state the order of its classes. */
function withClassMap(fields: Params, section: Section): Params {
  const listed = Array.isArray(fields.classes) ? listedClasses(fields.classes) : undefined;
  if (!listed) return fields;
  if (section !== 'nodes') return { ...fields, classes: Object.fromEntries(listed) };
  const further = listed.filter(([name, params]) => name !== fields.role || name === NO_ROLE || params !== null);
  return { ...fields, classes: Object.fromEntries(further), class_order: listed.map(([name]) => name) };
}

/** Empty text is more likely a variable that was not set, so only null means that a written node has no role. */
export function emptyRoleProblem({ role }: { role?: unknown }, path: Path): Problem[] {
  return role === NO_ROLE
    ? [{ path: [...path, 'role'], message: 'is empty; for a node without a role, give null' }]
    : [];
}

/** The API's form of a written record. What is malformed stays so, for the check of its shape to report. */
export function fromWritten(written: Hash, section: Section = 'nodes', onOutdated?: OnOutdated): JsonObject {
  const fields = withClassMap(Object.fromEntries(namedEntries(written)), section);
  if (fields.role === null) fields.role = NO_ROLE;
  if (fields.verbatim === true && (fields.environment ?? null) === null) {
    Object.assign(fields, { environment: TESTING, no_environment: true });
  }
  const { exact = null } = fields;
  if (isPlain(fields)) return fields;
  const plain = plainOf(fields) as JsonObject;
  if (exact !== null && (typeof exact !== 'string' || exactProblem(exact))) return plain;
  const text = exactText(decodeValues(fields as EncodedValues, onOutdated), fields.verbatim === true);
  if (text || exact) plain.exact = text;
  return plain;
}

type Declared = EncodedValues & {
  role?: string;
  environment?: string;
  class_order?: string[] | null;
  no_environment?: boolean | null;
};

/** A record of the API as it is written. `exact` remains only for values that `survives` says the file cannot hold. */
export function toWritten(declared: Declared, survives: (value: Value) => boolean = () => true): Hash {
  const { class_order, no_environment, exact, ...fields } = declared;
  const values = decodeValues(declared);
  const ordered = declared.verbatim === true;
  const paramsOf = (name: string): Hash => asHash(own(values.classes, name) ?? {}, ordered);
  const item = (name: string): Value => (namedEntries(paramsOf(name)).length > 0 ? { [name]: paramsOf(name) } : name);
  const classMap = (): Hash => hashOf(Object.keys(values.classes).map((name): Entry => [name, paramsOf(name)]));
  const losesValues = [values.params, values.default_params, ...Object.values(values.classes)].some(
    (params) => !Object.values(params).every(survives),
  );
  return inOwnOrder({
    ...fields,
    role: fields.role === NO_ROLE ? null : fields.role,
    environment: no_environment && fields.environment === TESTING ? undefined : fields.environment,
    params: fields.params && asHash(values.params, ordered),
    classes: class_order?.map(item) ?? (fields.classes && classMap()),
    default_params: fields.default_params && values.default_params,
    exact: losesValues ? exactText(values, false, survives) : undefined,
  });
}
