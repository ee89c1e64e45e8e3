import { differingEntries, differsOnlyInOrder, sameValue } from '../values/compare.ts';
import { type Json, own } from '../values/json.ts';
import { isHash, isPlain, namedEntries, type Params, plainOf, type Value } from '../values/value.ts';
import { yamlValue } from '../values/yaml-writer.ts';
import { orderedClasses } from './class-order.ts';
import type { Node, Role } from './records.ts';

// Records as the flat fields that plans, the history and `explain` show: `role`, `params.rack`, `classes.ntp.servers`.

/** The value of the field `classes.<name>`, which stands for the class itself. */
export const INCLUDED = 'included';

/** Stands before the field of a class parameter that `send_class_params` keeps back. */
export const UNSENT = 'unsent ';

export interface FieldChange {
  field: string;
  before?: Json;
  after?: Json;
  exact_before?: string;
  exact_after?: string;
  order_only?: boolean;
}

/** The YAML of a value, if its plain form is not all of it. */
export function exactYaml(value: Value | undefined): string | undefined {
  return value === undefined || isPlain(value) ? undefined : yamlValue(value);
}

type Fields = [name: string, value: Value][];
/** A record, a declaration or a layer of any kind. Undefined where it does not exist. */
export type AnyRecord = { [field: string]: Value | undefined } | undefined;

function eachKey(field: string, values: Value): Fields {
  return namedEntries(values).map(([key, value]) => [`${field}.${key}`, value]);
}

function eachClass(field: string, classes: Value): Fields {
  return eachKey(field, classes).flatMap(([name, params]): Fields => [[name, INCLUDED], ...eachKey(name, params)]);
}

function whole(field: string, value: Value): Fields {
  return [[field, value]];
}

/** How each field that holds users' values is split. Any other field stays whole. */
const SPLITTERS: Record<string, (field: string, value: Value) => Fields> = {
  default_params: eachKey,
  params: eachKey,
  classes: eachClass,
};

/** The name of the parameter or class parameter that a field of a plan stands for, if any. */
export function parameterOfField(field: string): string | undefined {
  return field.match(/^(?:own |unsent )?(?:params|default_params|classes\.[^.]+)\.(.+)$/s)?.[1];
}

/** Whether a field of a host's change is a parameter, a class, a class parameter or the order of some. */
export function isOfParamsOrClasses(field: string): boolean {
  return /^(?:unsent |params\b|classes\b)/.test(field);
}

export function holdsUserValues(field: string): boolean {
  return Object.hasOwn(SPLITTERS, field);
}

const LEADING_FIELDS = [
  'role',
  'environment',
  'no_environment',
  'previous_environment',
  'description',
  'stack',
  'match',
  'priority',
  'admit',
  'verbatim',
  'send_class_params',
  'enc_variables',
  'strict_addresses',
];
const TRUE_BY_DEFAULT = ['send_class_params', 'enc_variables'];

/** Whether a field is missing, empty or has its default. Records are shown and sent without such fields. */
export function isUnset(field: string, value: unknown): boolean {
  return value === undefined || value === null || value === '' || value === TRUE_BY_DEFAULT.includes(field);
}

function rank(field: string): number {
  return LEADING_FIELDS.includes(field) ? LEADING_FIELDS.indexOf(field) : LEADING_FIELDS.length;
}

/** Leaves out the record's name and the fields that are unset. A node without an environment gets a field that says so. */
export function flatten(record: AnyRecord): Params {
  const lacksEnvironment = record?.environment === null || record?.returns_to === null;
  const entries = Object.entries(lacksEnvironment ? { ...record, no_environment: true } : (record ?? {})).filter(
    ([field, value]) => field !== 'name' && field !== 'certname' && !isUnset(field, value),
  );
  return Object.fromEntries(
    entries
      .sort(([a], [b]) => rank(a) - rank(b))
      .flatMap(([field, value]) => (own(SPLITTERS, field) ?? whole)(field, value ?? null)),
  );
}

/** The record without the parameters that `other` has too. Of thousands, few differ, and only those need sorting. */
function withoutCommon(record: AnyRecord, other: AnyRecord): AnyRecord {
  const result = { ...record };
  for (const [field, mine] of Object.entries(result)) {
    const theirs = other?.[field];
    if (own(SPLITTERS, field) !== eachKey || !isHash(mine) || !isHash(theirs)) continue;
    const differing = differingEntries(mine as Params, theirs as Params);
    result[field] = Object.fromEntries(
      differing.flatMap(({ key, before }) => (before === undefined ? [] : [[key, before]])),
    );
  }
  if (other) result.class_order = undefined;
  return result;
}

type NodeOrder = Partial<Node & Role>;

/** A role that lists itself has that class first too. */
function servedClasses({ role, name = '', default_params, classes = {}, class_order }: NodeOrder): string[] {
  const main = default_params && Object.hasOwn(classes, name) ? name : role;
  return orderedClasses(main ?? null, Object.keys(classes), class_order);
}

/** Both whole lists, because one side may have the order that needs no stating. */
function classOrderChange(before: NodeOrder, after: NodeOrder): FieldChange[] {
  const isStated = Boolean(before.class_order ?? after.class_order);
  if (!isStated && before.role === after.role) return [];
  const was = servedClasses(before);
  const is = servedClasses(after);
  const isSameSet = sameValue(was.toSorted(), is.toSorted());
  if (sameValue(was, is) || !(isStated || isSameSet)) return [];
  return [{ field: 'class_order', before: was, after: is, ...(isSameSet && { order_only: true }) }];
}

/** A class that becomes the role, or stops being it, is neither added nor removed. */
function withoutRoleMoves(changes: FieldChange[], before: NodeOrder, after: NodeOrder): FieldChange[] {
  if (before.role === after.role) return changes;
  const served = new Set(servedClasses(after));
  const kept = new Set(servedClasses(before).flatMap((name) => (served.has(name) ? `classes.${name}` : [])));
  return changes.filter(({ field }) => !kept.has(field));
}

/** A verbatim node keeps the order of its parameters. This compares it among the names that both sides have. */
function nameOrderChanges(before: NodeOrder, after: NodeOrder): FieldChange[] {
  if (!before.verbatim || !after.verbatim) return [];
  const change = (field: string, mine: Params = {}, theirs: Params = {}): FieldChange[] => {
    const common = (a: Params, b: Params): string[] => Object.keys(a).filter((name) => Object.hasOwn(b, name));
    const was = common(mine, theirs);
    const is = common(theirs, mine);
    return sameValue(was, is) ? [] : [{ field, before: was, after: is, order_only: true }];
  };
  return [
    ...change('params', before.params, after.params),
    ...Object.entries(before.classes ?? {}).flatMap(([name, params]) =>
      change(`classes.${name}`, params, own(after.classes ?? {}, name)),
    ),
  ];
}

function valueChange(field: string, before: Value | undefined, after: Value | undefined): FieldChange {
  const change: FieldChange = {
    field,
    before: before === undefined ? undefined : plainOf(before),
    after: after === undefined ? undefined : plainOf(after),
  };
  const exact_before = exactYaml(before);
  const exact_after = exactYaml(after);
  if (exact_before === undefined && exact_after === undefined) return change;
  return { ...change, exact_before, exact_after, order_only: differsOnlyInOrder(before, after) || undefined };
}

export function changedFields(before: AnyRecord, after: AnyRecord): FieldChange[] {
  const differing = differingEntries(flatten(withoutCommon(before, after)), flatten(withoutCommon(after, before)));
  const changes = differing.map(({ key, before, after }) => valueChange(key, before, after));
  if (!before || !after) return changes;
  const was = before as NodeOrder;
  const is = after as NodeOrder;
  return [...withoutRoleMoves(changes, was, is), ...classOrderChange(was, is), ...nameOrderChanges(was, is)];
}
