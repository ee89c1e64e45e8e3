import { differingEntries } from '../values/compare.ts';
import { isJsonObject, type Json, own, sortedEntries } from '../values/json.ts';
import type { NodeField } from './node-fields.ts';

// Records as the flat fields that plans, the history and `explain` show: `role`, `params.rack`, `classes.ntp.servers`.

/** The value of the field `classes.<name>`, which stands for the class itself. */
export const INCLUDED = 'included';

export interface FieldChange {
  field: string;
  before?: Json;
  after?: Json;
}

type Fields = [name: string, value: Json][];
type FlatRecord = { [field: string]: Json | undefined } | undefined | null;

function eachKey(field: string, values: Json): Fields {
  return isJsonObject(values) ? sortedEntries(values).map(([key, value]) => [`${field}.${key}`, value]) : [];
}

function eachClass(field: string, classes: Json): Fields {
  return eachKey(field, classes).flatMap(([name, params]): Fields => [[name, INCLUDED], ...eachKey(name, params)]);
}

function whole(field: string, value: Json): Fields {
  return [[field, value]];
}

/** How each field that holds users' values is split. Any other field stays whole. */
const SPLITTERS: Record<NodeField | 'default_params', (field: string, value: Json) => Fields> = {
  default_params: eachKey,
  params: eachKey,
  classes: eachClass,
};

export function holdsUserValues(field: string): boolean {
  return Object.hasOwn(SPLITTERS, field);
}

const LEADING_FIELDS = ['role', 'environment', 'previous_environment', 'description', 'stack'];

function rank(field: string): number {
  return LEADING_FIELDS.includes(field) ? LEADING_FIELDS.indexOf(field) : LEADING_FIELDS.length;
}

/** Without the record's name, and without fields that are unset. */
export function flatten(record: FlatRecord): Record<string, Json> {
  const entries = Object.entries(record ?? {}).filter(([field]) => field !== 'name' && field !== 'certname');
  return Object.fromEntries(
    entries
      .sort(([a], [b]) => rank(a) - rank(b))
      .flatMap(([field, value]) =>
        value === undefined || value === null || value === '' ? [] : (own(SPLITTERS, field) ?? whole)(field, value),
      ),
  );
}

/** The record without the parameters that `other` has too. Of thousands, few differ, and only those need sorting. */
function withoutCommon(record: FlatRecord, other: FlatRecord): FlatRecord {
  const result = { ...record };
  for (const [field, mine] of Object.entries(result)) {
    const theirs = other?.[field];
    if (own(SPLITTERS, field) !== eachKey || !isJsonObject(mine) || !isJsonObject(theirs)) continue;
    const differing = differingEntries(mine, theirs);
    result[field] = Object.fromEntries(
      differing.flatMap(({ key, before }) => (before === undefined ? [] : [[key, before]])),
    );
  }
  return result;
}

export function changedFields(before: FlatRecord, after: FlatRecord): FieldChange[] {
  const differing = differingEntries(flatten(withoutCommon(before, after)), flatten(withoutCommon(after, before)));
  return differing.map(({ key, ...values }) => ({ field: key, ...values }));
}
