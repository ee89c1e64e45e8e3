import type { Path, Problems } from '../errors/problem.ts';
import { AlikeNodes, onceForAlike } from '../model/alike-nodes.ts';
import { statedSharedOrder } from '../model/class-order.ts';
import type { DeclaredGroup, DeclaredNode, DeclaredRole, DeclaredSet } from '../model/declarations.ts';
import { isUnset } from '../model/field-changes.ts';
import { declaredEnvironment, declaring, type Placement, statusOf, TESTING } from '../model/placement.ts';
import { DEFAULT_PRIORITY, type NodeValues } from '../model/records.ts';
import { notSecretOf } from '../model/secrets.ts';
import type { DesiredGroup, DesiredNode, DesiredRole, DesiredSet } from '../schemas/stacks.ts';
import { isEmpty, isJsonObject, type Json, type JsonObject, objectOf } from '../values/json.ts';
import { type Params, plainOf, type Value } from '../values/value.ts';
import { decodeValues, type EncodedValues, exactProblem, exactText, type Values } from './exact-text.ts';

// Converts between records and the JSON that tables and routes hold. That JSON is also the Go encapi's, so it needs three
// conventions: the field `exact`, an empty role for none, and `testing` with `no_environment` for no environment.

export const NO_ROLE = '';

/** A record with the API's fields. Its values may hold more than JSON, as they do in an inventory. */
export type Given<Desired> = Omit<Desired, 'params' | 'classes' | 'default_params'> & EncodedValues;

export interface GivenSet {
  environments?: Given<DesiredRole>[] | null;
  roles?: Given<DesiredRole>[] | null;
  groups?: Given<DesiredGroup>[] | null;
  nodes: Given<DesiredNode>[];
}

/** Where to report an `exact` that cannot be read, or that no longer fits the JSON. */
interface Report {
  problems: Problems;
  path: Path;
}

type Flags = Pick<DesiredNode, 'verbatim' | 'no_environment'>;

const OUTDATED_EXACT = 'differs from its text in `exact`; make the same change there, or remove it there';

function valuesOf(record: EncodedValues, report: Report | undefined): Values {
  if (!report || !record.exact) return decodeValues(record);
  const { problems, path } = report;
  problems.error([...path, 'exact'], exactProblem(record.exact));
  return decodeValues(record, (place) => problems.error([...path, ...place], OUTDATED_EXACT));
}

function decodeEnvironment(status: string, { verbatim, no_environment }: Flags): string | null {
  return verbatim && no_environment && status === TESTING ? null : status;
}

/** The placement with the declared environment that the flags make of its status. */
export function decodePlacement(placement: Placement, flags: Flags): Placement {
  return declaring(placement, decodeEnvironment(statusOf(declaredEnvironment(placement)), flags));
}

export function decodeNode(
  given: Omit<Given<DesiredNode>, 'role'> & { role?: string | null },
  report?: Report,
): DeclaredNode {
  const { params, classes } = valuesOf(given, report);
  return {
    certname: given.certname,
    role: given.role || null,
    environment: decodeEnvironment(given.environment, given),
    params,
    classes,
    class_order: given.class_order ?? null,
    verbatim: given.verbatim === true,
    send_class_params: given.send_class_params ?? true,
    enc_variables: given.enc_variables ?? true,
    strict_addresses: given.strict_addresses === true,
    ...notSecretOf({ params, classes }, given.not_secret),
    take_from: given.take_from ?? undefined,
  };
}

/** It also decodes an environment, which is like a role without values. */
export function decodeRole(given: Given<DesiredRole>, report?: Report): DeclaredRole {
  const { default_params, classes } = valuesOf(given, report);
  const { name, description, take_from } = given;
  const class_order = statedSharedOrder(name, Object.keys(classes), given.class_order ?? null);
  return {
    name,
    description: description ?? '',
    default_params,
    classes,
    class_order,
    ...notSecretOf({ default_params, classes }, given.not_secret),
    ...(take_from && { take_from }),
  };
}

export function decodeGroup(given: Given<DesiredGroup>, report?: Report): DeclaredGroup {
  const { params, classes } = valuesOf(given, report);
  const { name, description, match, priority, admit, take_from } = given;
  return {
    name,
    description: description ?? '',
    match,
    priority: priority ?? DEFAULT_PRIORITY,
    admit: admit
      ? objectOf(Object.entries(admit).filter(([, value]) => typeof value === 'string' || value === false))
      : null,
    params,
    classes,
    class_order: statedSharedOrder(null, Object.keys(classes), given.class_order ?? null),
    ...notSecretOf({ params, classes, match }, given.not_secret),
    take_from: take_from ?? undefined,
  };
}

export function decodeSet({ environments, roles, groups, nodes }: GivenSet, problems?: Problems): DeclaredSet {
  const at = (...path: Path): Report | undefined => problems && { problems, path };
  const decoded = new AlikeNodes<Given<DesiredNode>, DeclaredNode>();
  const nodeOf = (given: Given<DesiredNode>): DeclaredNode => {
    const { certname } = given;
    const alike = decoded.get(given);
    if (alike) return { ...alike, certname };
    const count = problems?.count;
    const node = decodeNode(given, at('nodes', certname));
    // A problem has to be reported for each node that has it.
    return problems?.count === count ? decoded.set(given, node) : node;
  };
  return {
    environments: environments?.map((given) => decodeRole(given)),
    roles: roles?.map((given) => decodeRole(given, at('roles', given.name))),
    groups: groups?.map((given) => decodeGroup(given, at('groups', given.name))),
    nodes: nodes.map(nodeOf),
  };
}

/** Decodes a row or a reply of any kind. Its other fields stay as they are, and in their order. */
export function decodeFields(record: object): Record<string, Value | undefined> {
  const fields: Params = { ...record };
  const values = Object.entries(decodeValues(fields)).filter(([field]) => fields[field]);
  const hasNoEnvironment = decodeEnvironment(String(fields.environment), fields) === null;
  return {
    ...fields,
    ...objectOf(values),
    ...(fields.role === NO_ROLE && { role: null }),
    ...(hasNoEnvironment && { environment: null, no_environment: undefined }),
    exact: undefined,
  };
}

type Plain<Fields> = { [Field in keyof Fields]: Field extends 'classes' ? Record<string, JsonObject> : JsonObject };

/** The plain form of each field, with the text for what that loses. With `ordered`, the order of the names counts. */
export function encodeValues<Fields extends Partial<Values>>(
  values: Fields,
  ordered = false,
): Plain<Fields> & { exact: string | null } {
  const exact = exactText(values, ordered);
  const plainFields = (): object => objectOf(Object.entries(values).map(([field, its]) => [field, plainOf(its)]));
  return Object.assign({}, (exact === null ? values : plainFields()) as Plain<Fields>, { exact });
}

/** The columns of a node besides its names, as JSON. */
export type NodeColumns = Plain<Pick<NodeValues, 'params' | 'classes'>> &
  Omit<NodeValues, 'params' | 'classes' | 'not_secret'> & {
    no_environment: boolean;
    exact: string | null;
    not_secret: string[] | null;
  };

/** Snapshots hold the columns in this order, so a new one goes last. */
export function encodeNodeColumns(node: NodeValues & Pick<DeclaredNode, 'environment'>): NodeColumns {
  const { class_order, verbatim, environment, send_class_params, enc_variables, strict_addresses } = node;
  const { params, classes, exact } = encodeValues({ params: node.params, classes: node.classes }, verbatim);
  return {
    params,
    classes,
    class_order,
    verbatim,
    no_environment: environment === null,
    exact,
    send_class_params,
    enc_variables,
    strict_addresses,
    not_secret: node.not_secret ?? null,
  };
}

/** A record of the API in which each field that has its default is left out, and none is null. */
type Sparse<Desired> = {
  [Field in keyof Desired]: Field extends 'classes' ? Record<string, JsonObject> : NonNullable<Desired[Field]>;
};

/** Leaves out each of these fields that is unset or an empty map. */
function unlessUnset(fields: object): object {
  const set: JsonObject = {};
  for (const field in fields) {
    const value = (fields as JsonObject)[field] as Json;
    if (isJsonObject(value) ? !isEmpty(value) : !isUnset(field, value)) set[field] = value;
  }
  return set;
}

export function encodeNode(node: DeclaredNode): Sparse<DesiredNode> {
  const names = { certname: node.certname, role: node.role ?? NO_ROLE, environment: statusOf(node.environment) };
  return Object.assign(names, unlessUnset(encodeNodeColumns(node)), { take_from: node.take_from });
}

export function encodeRole(role: Partial<DeclaredRole> & { name: string }): Sparse<DesiredRole> {
  const { name, description, default_params = {}, classes = {}, class_order, not_secret, take_from } = role;
  return {
    name,
    ...unlessUnset({ description, ...encodeValues({ default_params, classes }), class_order, not_secret, take_from }),
  };
}

export function encodeGroup(group: DeclaredGroup): Sparse<DesiredGroup> & { admit?: DeclaredGroup['admit'] & object } {
  const { name, description, match, params, classes, class_order, not_secret, take_from } = group;
  const priority = group.priority === DEFAULT_PRIORITY ? undefined : group.priority;
  const values = unlessUnset({ ...encodeValues({ params, classes }), class_order, not_secret, take_from });
  return { name, description: description || undefined, match, priority, admit: group.admit ?? undefined, ...values };
}

export function encodeSet({ environments, roles, groups, nodes }: DeclaredSet): DesiredSet {
  return {
    environments: environments?.map(encodeRole),
    roles: roles?.map(encodeRole),
    groups: groups?.map(encodeGroup),
    nodes: nodes.map(onceForAlike(encodeNode)),
  };
}
