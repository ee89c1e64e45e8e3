import type { FieldChange } from '../schemas/stacks.ts';
import { sameValue } from '../values/compare.ts';
import { isJsonObject, type Json, type JsonObject, own, sortedEntries } from '../values/json.ts';

/** The value of the field `classes.<name>`, which stands for the class itself. */
export const INCLUDED = 'included';

/** A record as the flat fields that plans, history and `explain` show: `role`, `params.rack`, `classes.ntp.servers`. */
export function flatten(record: { [field: string]: Json | undefined } | undefined | null): Map<string, Json> {
  const fields = new Map<string, Json>();
  const add = (prefix: string, values: Json): void => {
    if (isJsonObject(values)) for (const [key, value] of sortedEntries(values)) fields.set(`${prefix}.${key}`, value);
  };
  const entries = Object.entries(record ?? {}).filter(([field]) => field !== 'name' && field !== 'certname');
  for (const [field, value] of entries.sort(([a], [b]) => rank(a) - rank(b))) {
    if (value === undefined || value === null || value === '') continue;
    if (field === 'classes' && isJsonObject(value)) {
      for (const [name, params] of sortedEntries(value)) {
        fields.set(`classes.${name}`, INCLUDED);
        add(`classes.${name}`, params);
      }
    } else if (field === 'params' || field === 'default_params') add(field, value);
    else fields.set(field, value);
  }
  return fields;
}

const LEADING_FIELDS = ['role', 'environment', 'previous_environment', 'description', 'stack'];

function rank(field: string): number {
  return LEADING_FIELDS.includes(field) ? LEADING_FIELDS.indexOf(field) : LEADING_FIELDS.length;
}

/** The record without the parameters that `other` has too. Of thousands, few differ, and only those need sorting. */
function withoutCommon(record: JsonObject | undefined | null, other: JsonObject | undefined | null): JsonObject {
  const result = { ...record };
  for (const field of ['params', 'default_params']) {
    const [mine, theirs] = [record?.[field], other?.[field]];
    if (!isJsonObject(mine) || !isJsonObject(theirs)) continue;
    const differing = Object.keys(mine).filter((key) => !sameValue(mine[key], own(theirs, key)));
    result[field] = Object.fromEntries(differing.map((key) => [key, mine[key] ?? null]));
  }
  return result;
}

export function changedFields(
  before: JsonObject | undefined | null,
  after: JsonObject | undefined | null,
): FieldChange[] {
  const [old, now] = [flatten(withoutCommon(before, after)), flatten(withoutCommon(after, before))];
  return [...new Set([...old.keys(), ...now.keys()])]
    .filter((field) => !sameValue(old.get(field), now.get(field)))
    .map((field) => ({ field, before: old.get(field), after: now.get(field) }));
}
