import { decodedRecord, flatten, holdsUserValues } from '../core/model/field-changes.ts';
import { asciiOnly, escapeCodeUnit } from '../core/text/display.ts';
import type { Json, JsonObject } from '../core/values/json.ts';
import { isPlain, type Value } from '../core/values/value.ts';
import { readAsTyped } from '../core/values/yaml-scalars.ts';
import { yamlValue } from '../core/values/yaml-writer.ts';
import { holdsLate, isLate, jsonTemplate } from './late-values.ts';
import { untagged } from './values.ts';

// Triggers are what a reviewer reads in the plan. The values that the server gets travel in the payload.

/** Text that Terraform shows as it is, not as a template, and that CDKTF does not take for a token. */
function shown(text: string): string {
  return text.replace(/([$%])\{/g, '$1$1{').replace(/(?<=TfToken)\[|(?<=e)\+(?=289)/g, escapeCodeUnit);
}

/** Terraform quotes every trigger, so text needs its own quotes only where it could pass for another type. */
function valueText(value: Value): string {
  const isPlainText =
    typeof value === 'string' && readAsTyped(value) === value && /^[^"'[{\p{Cc}]\P{Cc}*$/u.test(value);
  return shown(isPlainText ? value : yamlValue(value));
}

/** A map that is late as a whole cannot be split into fields. */
function splitOffLateMaps(record: object): { record: JsonObject; lateMaps: [string, Json][] } {
  const entries = Object.entries(record);
  const isLateMap = ([field, value]: [string, unknown]): boolean =>
    holdsUserValues(field) && (isLate(value) || (field === 'classes' && Object.values(value ?? {}).some(isLate)));
  return {
    record: Object.fromEntries(entries.filter((entry) => !isLateMap(entry))),
    lateMaps: entries.filter(isLateMap),
  };
}

/** One trigger per field. Unless `mayBeLate`, whatever looks like a token is text. */
export function triggersOf(declaration: object, mayBeLate: boolean): Record<string, string> {
  const { record, lateMaps } = mayBeLate
    ? splitOffLateMaps(declaration)
    : { record: declaration as JsonObject, lateMaps: [] };
  const { certname, name, take_from: _, ...rest } = record;
  const fields = Object.entries(flatten(decodedRecord(rest)));
  const text = (value: Value): string => {
    if (!mayBeLate) return valueText(value);
    return holdsLate(value) ? jsonTemplate(value) : valueText(isPlain(value) ? untagged(value) : value);
  };
  return Object.fromEntries([
    certname ? ['certname', text(certname)] : ['name', text(name ?? '')],
    ...[...fields, ...lateMaps].map(([field, value]) => [shown(asciiOnly(field)), text(value)]),
  ]);
}
