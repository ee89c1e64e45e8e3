import { isJsonObject, type Json, type JsonObject, sortedEntries } from '../values/json.ts';

// What encapi knows of a host's facts and trusted data.

/** By field, such as `facts.os.family`. A field that is missing is not known, and null means that the host has no value. */
export type Facts = JsonObject;

/** Gives the facts of a host by its certname in lower case. */
export type FactsOf = (certname: string) => Facts | undefined;

export interface KnownFacts {
  values: Facts;
  /** By field, when the host last had the value, in milliseconds since 1970. */
  seen: Record<string, number>;
}

function isItem(value: Json): boolean {
  return typeof value !== 'object';
}

/** Postgres stores neither a NUL nor half a surrogate pair. */
function storable(value: Json): Json {
  return typeof value === 'string' ? value.toWellFormed().replaceAll('\0', '\ufffd') : value;
}

/** All that a rule can see of a value: a scalar, the scalars of a list, or that it is a map. */
export function asSeenByRules(value: Json): Json {
  if (Array.isArray(value)) return value.filter(isItem).map(storable);
  return isJsonObject(value) ? {} : storable(value);
}

/** Equal facts have equal texts. */
export function factsText(values: Facts): string {
  return JSON.stringify(Object.fromEntries(sortedEntries(values)));
}

export function seenAt(values: Facts, time: number): KnownFacts {
  return { values, seen: Object.fromEntries(Object.keys(values).map((field) => [field, time])) };
}

/** Of each field, the value that was seen later. */
export function mergedFacts(earlier: KnownFacts | undefined, given: KnownFacts): KnownFacts {
  const merged = { values: { ...earlier?.values }, seen: { ...earlier?.seen } };
  for (const [field, time] of Object.entries(given.seen)) {
    if (time < (merged.seen[field] ?? 0)) continue;
    merged.values[field] = given.values[field] ?? null;
    merged.seen[field] = time;
  }
  return merged;
}

/** When the oldest of these fields was seen. Infinity if none is known. */
export function oldestOf(known: KnownFacts | undefined, fields: string[]): number {
  return fields.reduce((oldest, field) => Math.min(oldest, known?.seen[field] ?? oldest), Number.POSITIVE_INFINITY);
}

/** The time of facts whose source does not say when the host had them. So they replace only others like them. */
export const UNDATED = '1970-01-01T00:00:00Z';

/** A time as `timeText` gives it, for a sentence. */
export function ageText(time: string): string {
  return time === UNDATED ? 'an unknown time' : time;
}

/** Undefined for Infinity. */
export function timeText(time: number): string | undefined {
  return Number.isFinite(time) ? new Date(time).toISOString().replace(/\.\d+/, '') : undefined;
}
