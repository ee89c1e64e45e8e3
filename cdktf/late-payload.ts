import { holdsUserValues } from '../core/model/field-changes.ts';
import { SECTIONS } from '../core/model/records.ts';
import { HASH, LATE } from '../core/model/tagged.ts';
import type { DesiredSet } from '../core/schemas/stacks.ts';
import { isJsonObject, type Json, type JsonObject } from '../core/values/json.ts';
import { type BlockInputs, isSensitive, template } from './blocks/block.ts';
import type { EstateContents } from './contents.ts';
import { inertJson } from './inert-json.ts';
import { holdsLate, isLate, jsonTemplate, withStandIns } from './late-values.ts';
import { encodePart } from './payload.ts';

// The payload of an estate, of which a part may be known only at apply time.

/** The late values of a record, each with the name of its field, such as `params.address`. */
function lateFields(record: object): [string, unknown][] {
  const split = (field: string, value: unknown, depth: number): [string, unknown][] => {
    if (!holdsLate(value)) return [];
    if (depth === 0 || isLate(value) || !isJsonObject(value) || HASH in value) return [[field, value]];
    return Object.entries(value).flatMap(([key, item]) => split(`${field}.${key}`, item, depth - 1));
  };
  const depthOf = (field: string): number => Number(holdsUserValues(field)) + Number(field === 'classes');
  return Object.entries(record).flatMap(([field, value]) => split(field, value, depthOf(field)));
}

/** A late part of a typed value, such as the number of a Float, makes all of it late. */
function outlineOf(value: Json): Json {
  if (Array.isArray(value)) return value.map(outlineOf);
  if (!isJsonObject(value)) return value;
  const entries = Object.entries(value);
  if (entries.some(([key, item]) => key.startsWith('\0') && item === LATE)) return LATE;
  return Object.fromEntries(entries.map(([key, item]) => [key, outlineOf(item)]));
}

/** The locals that give `payload` and, if anything is late, the outline that goes with them. */
export function payloadLocals(
  prefix: string,
  { encodedLiteral: literal, late }: EstateContents,
): { locals: JsonObject } & Pick<BlockInputs, 'late'> {
  const fields = SECTIONS.flatMap((section) => (late[section] ?? []).flatMap(lateFields));
  if (fields.length === 0) return { locals: { [`${prefix}payload`]: encodePart(literal) } };
  const local = (name: string): string => `local.${prefix}${name}`;
  const sensitive = `distinct([for field in ${local('late_fields')} : field[0] if ${isSensitive('field[1]')}])`;
  const locals = {
    literal: encodePart(literal),
    late: jsonTemplate(late),
    late_fields: fields.map(([name, value]) => [inertJson(name), jsonTemplate(value)]),
    sensitive: `{"sensitive":[${template(`join(",", ${sensitive})`)}]}`,
    payload: [local('literal'), `base64gzip(${local('late')})`, `base64gzip(${local('sensitive')})`]
      .map(template)
      .join(','),
    outline: `${template(local('literal'))},${encodePart(outlineOf(withStandIns(late, () => LATE) as Json) as DesiredSet)}`,
  };
  return {
    locals: Object.fromEntries(Object.entries(locals).map(([name, value]) => [prefix + name, value])),
    late: {
      outline: local('outline'),
      holdsSensitive: `anytrue([for field in ${local('late_fields')} : ${isSensitive('field[1]')}])`,
    },
  };
}
