import { fromWritten, toWritten } from '../codec/written.ts';
import { refusal } from '../errors/encapi-error.ts';
import type { Path } from '../errors/problem.ts';
import { ruleOf } from '../match/groups.ts';
import { testsOf } from '../match/rule.ts';
import { declarationOf } from '../model/declarations.ts';
import { parameterOfField } from '../model/field-changes.ts';
import { declaredEnvironment } from '../model/placement.ts';
import {
  type Group,
  KIND_NAMES,
  KINDS,
  type Kind,
  type Node,
  nameOf,
  type Records,
  SECTIONS,
} from '../model/records.ts';
import { holdsLate, LATE, type Sections, untagged } from '../model/tagged.ts';
import type { DesiredSet } from '../schemas/stacks.ts';
import { sameValue } from '../values/compare.ts';
import type { JsonObject } from '../values/json.ts';
import { entriesOf, type Hash, hashOf, isHash, namedEntries, type Params, type Value } from '../values/value.ts';
import type { HostEffect } from './effect.ts';
import type { StoredRecords } from './reconcile.ts';

// An outline is a desired set in which `LATE` stands for each value that may not be known yet. It is planned as if each
// such value stayed as it is stored.

export const NOT_KNOWN_YET = '(known after apply)';

export interface Outline {
  sections: Sections;
  /** Where it holds guesses, about which no problem counts. */
  guesses: Path[];
  /** How many records it cannot show, because their name, or what decides whom a new one reaches, is late. */
  leftOut: number;
  /** By certname, or under null for all other records: the late fields, split down to such as `params.address`. */
  lateFields: Map<string | null, string[]>;
}

/** A new record cannot be planned while one of these is late. */
const DECIDING_FIELDS = ['role', 'environment', 'verbatim', 'match', 'priority', 'admit'];

/** The fields of a stored record as they are written, with the classes as a map. */
function writtenFields(record: Records[Kind]): Params {
  const withWritten = (fields: object): Params => ({
    ...fields,
    ...Object.fromEntries(namedEntries(toWritten(fields))),
  });
  const declared: Params = 'placement' in record ? declarationOf(record) : record;
  const { stack: _, class_order, ...fields } = declared;
  return { ...withWritten(fields), ...(class_order !== undefined && { class_order }) };
}

/** `depth` is the number of maps between here and a parameter, which is late as a whole if any part of it is. */
function filled(value: Value, stored: Value | undefined, depth: number): Value | undefined {
  if (!holdsLate(value)) return value;
  if (depth === 0) return stored === undefined ? NOT_KNOWN_YET : stored;
  if (!isHash(value)) return stored;
  const items = new Map(namedEntries(stored));
  return hashOf(entriesOf(value).map(([key, item]) => [key, filled(item, items.get(String(key)), depth - 1) ?? null]));
}

function filledRecord(given: Params, stored: Params = {}): Hash {
  const depths: Record<string, number> = {
    params: 1,
    default_params: 1,
    classes: 2,
    description: 0,
    match: 0,
    admit: 0,
  };
  const fields = Object.entries(given).map(([field, value]) => [
    field,
    filled(value, stored[field], depths[field] ?? -1) ?? null,
  ]);
  // Late classes may be a list, which states their order.
  const mayStateOrder = given.classes === LATE;
  return { ...(mayStateOrder && { class_order: stored.class_order ?? null }), ...Object.fromEntries(fields) };
}

/** Puts `LATE` at each of the paths, which lead to placeholders in the set. It changes the set. */
export function withLateValues(given: DesiredSet | Sections, paths: Path[]): Sections {
  const child = (parent: unknown, step: string | number): unknown =>
    typeof parent === 'object' && parent !== null && Object.hasOwn(parent, step)
      ? Reflect.get(parent, step)
      : undefined;
  const places = paths.map((path, index): [object, string] => {
    const parent = path.slice(0, -1).reduce(child, given);
    const key = String(path.at(-1));
    if (SECTIONS.some((section) => section === path[0]) && child(parent, key) !== undefined)
      return [parent as object, key];
    throw refusal('bad_request', [{ path: ['unknown', index], message: 'leads to no value; put a placeholder there' }]);
  });
  for (const [parent, key] of places) Object.defineProperty(parent, key, { value: LATE });
  return given as object as Sections;
}

function lateParts(field: string, value: Value): string[] {
  const isSplit = isHash(value) && /^(?:params|default_params|classes(?:\.[^.]+)?)$/.test(field);
  if (!isSplit || entriesOf(value).some(([key]) => key === LATE)) return [field];
  return namedEntries(value).flatMap(([key, item]) => (holdsLate(item) ? lateParts(`${field}.${key}`, item) : []));
}

/** Gives the test of whether late fields are all single parameters that no match of these groups reads. */
export function mereValuesAmong(groups: Group[]): (fields?: string[]) => boolean {
  const read = new Set(groups.flatMap((group) => testsOf(ruleOf(group)).map(({ field }) => field)));
  return (fields = []) => fields.every((field) => parameterOfField(field) !== undefined && !read.has(field));
}

/** Whether nothing is late but values that nodes give themselves, on which nothing else depends. */
export function isOnlyOwnValuesLate({ lateFields, leftOut }: Outline, groups: Group[]): boolean {
  return leftOut === 0 && !lateFields.has(null) && [...lateFields.values()].every(mereValuesAmong(groups));
}

/**
 * Gives the test of whether a host's impact holds whatever the late values turn out to be. `groups` are those before and
 * after the write.
 */
export function certaintyOf({ lateFields }: Outline, groups: Group[]): (host: HostEffect) => boolean {
  const areMereValues = mereValuesAmong(groups);
  const isSharedCertain = areMereValues(lateFields.get(null));
  const placeOf = (node?: Node): Value => (node ? [node.role, declaredEnvironment(node.placement)] : null);
  return ({ certname, listed }) =>
    !sameValue(placeOf(listed.before), placeOf(listed.after)) ||
    (isSharedCertain && areMereValues(lateFields.get(certname)));
}

export function fillOutline(stack: string | null, given: Sections, stored: StoredRecords): Outline {
  const outline: Outline = { sections: {}, guesses: [], leftOut: 0, lateFields: new Map() };
  for (const kind of KIND_NAMES) {
    const { section } = KINDS[kind];
    const records = given[section]?.map((record) => Object.fromEntries(namedEntries(untagged(record as JsonObject))));
    if (!records) continue;
    const nameIn = (record: Params): Value => (kind === 'node' ? record.certname : record.name) ?? null;
    const isDefinition = kind === 'role' || kind === 'environment';
    const known: Hash[] = [];
    for (const record of records) {
      const name = String(nameIn(record));
      const before = stored[kind].get(name);
      const late = Object.keys(record).filter((field) => holdsLate(record[field] ?? null));
      const owner = kind === 'node' ? name : null;
      const parts = late.flatMap((field) => lateParts(field, record[field] ?? null));
      if (parts.length > 0)
        outline.lateFields.set(owner, [...new Set([...(outline.lateFields.get(owner) ?? []), ...parts])]);
      const isNewAndVague = !before && late.some((field) => DECIDING_FIELDS.includes(field));
      if (name === LATE || isNewAndVague) {
        outline.leftOut++;
      } else if (isDefinition && late.length > 0 && before?.stack && before.stack !== stack) {
        // Whether it repeats the other stack's definition cannot be told yet.
        known.push({ name });
      } else {
        const isLent = isDefinition && before?.stack !== stack;
        const base =
          before && !(isLent && [record.default_params, record.classes].includes(LATE))
            ? writtenFields(before)
            : undefined;
        known.push(filledRecord(record, base));
        outline.guesses.push(...late.filter((field) => record[field] === LATE).map((field) => [section, name, field]));
      }
    }
    // A late name may turn out to be that of any record which is no longer declared.
    if (records.some((record) => nameIn(record) === LATE)) {
      const declared = new Set(records.map(nameIn));
      for (const record of stored[kind].values()) {
        const isOwn = record.stack === stack;
        if (declared.has(nameOf(record)) || (!isDefinition && !isOwn)) continue;
        known.push(isOwn ? writtenFields(record) : { name: nameOf(record) });
        outline.guesses.push([section, nameOf(record)]);
      }
    }
    outline.sections[section] = known.map((record) => fromWritten(record, section));
  }
  return outline;
}
