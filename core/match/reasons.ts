import { Problems } from '../errors/problem.ts';
import { shorten } from '../text/display.ts';
import { isJsonObject, type Json, type JsonObject, sortedEntries } from '../values/json.ts';
import { yamlValue } from '../values/yaml-writer.ts';
import { fieldOf, isFactSource, isSentField, stepsOf } from './fact-paths.ts';
import { parseMatch } from './parse.ts';
import { holds } from './rule.ts';
import { PARAMETER_FIELD, type Subject } from './subject.ts';

const VALUE_LENGTH = 120;

function shown(value: Json): string {
  return shorten(yamlValue(value), VALUE_LENGTH);
}

function reason(field: string, condition: Json, subject: Subject, showsFacts: boolean): string {
  if (isSentField(field) && !showsFacts) return `${field} fits ${shown(condition)}`;
  const value = subject.value(field) ?? null;
  const fact = value === null ? `it has no ${field}` : `${field} is ${shown(value)}`;
  return value === condition ? fact : `${fact}, which fits ${shown(condition)}`;
}

/** Why a match holds for a subject: a phrase for each of its conditions. Without `showsFacts`, none has the value of a fact. */
export function reasonsFor(match: JsonObject, subject: Subject, showsFacts = false): string[] {
  return sortedEntries(match).flatMap(([field, condition]) => {
    if (field === 'not') return `it does not fit ${shown(condition)}`;
    if (field === 'any') {
      const holding = [condition].flat().find((its) => holds(parseMatch(its, [], new Problems()), subject));
      return isJsonObject(holding) ? reasonsFor(holding, subject, showsFacts) : `it fits one of ${shown(condition)}`;
    }
    const fieldNamed = (name: string): string =>
      isFactSource(field) ? fieldOf(field, stepsOf(name) ?? []) : PARAMETER_FIELD + name;
    if ((field !== 'params' && !isFactSource(field)) || !isJsonObject(condition))
      return reason(field, condition, subject, showsFacts);
    return sortedEntries(condition).map(([name, its]) => reason(fieldNamed(name), its, subject, showsFacts));
  });
}
