import { shorten } from '../text/display.ts';
import { isJsonObject, type Json, type JsonObject, sortedEntries } from '../values/json.ts';
import { yamlValue } from '../values/yaml-writer.ts';
import { PARAMETER_FIELD, type Subject } from './subject.ts';

const VALUE_LENGTH = 120;

function shown(value: Json): string {
  return shorten(yamlValue(value), VALUE_LENGTH);
}

function reason(field: string, condition: Json, subject: Subject): string {
  const value = subject.value(field) ?? null;
  const fact = value === null ? `it has no ${field}` : `${field} is ${shown(value)}`;
  return value === condition ? fact : `${fact}, which fits ${shown(condition)}`;
}

/** Why a match holds for a subject: a phrase for each of its conditions. */
export function reasonsFor(match: JsonObject, subject: Subject): string[] {
  return sortedEntries(match).flatMap(([field, condition]) => {
    if (field === 'not') return `it does not fit ${shown(condition)}`;
    if (field !== 'params' || !isJsonObject(condition)) return reason(field, condition, subject);
    return sortedEntries(condition).map(([name, its]) => reason(PARAMETER_FIELD + name, its, subject));
  });
}
