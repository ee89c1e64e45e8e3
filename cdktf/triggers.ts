import { flatten, holdsUserValues, parameterOfField } from '../core/model/field-changes.ts';
import { untagged } from '../core/model/tagged.ts';
import { asciiOnly, escapeCodeUnit } from '../core/text/display.ts';
import { holdsClearSecret } from '../core/values/clear-secrets.ts';
import type { Json, JsonObject } from '../core/values/json.ts';
import { isPlain, type Value } from '../core/values/value.ts';
import { readAsTyped } from '../core/values/yaml-scalars.ts';
import { yamlValue } from '../core/values/yaml-writer.ts';

// Triggers are what a reviewer reads in the plan. The values that the server gets travel in the payload.

/** The functions of late-values.ts, which need the toolkit. */
interface LateValues {
  isLate: (value: unknown) => boolean;
  holdsLate: (value: unknown) => boolean;
  jsonTemplate: (value: unknown) => string;
}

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
function splitOffLateMaps(record: object, { isLate }: LateValues): { record: JsonObject; lateMaps: [string, Json][] } {
  const entries = Object.entries(record);
  const isLateMap = ([field, value]: [string, unknown]): boolean =>
    holdsUserValues(field) && (isLate(value) || (field === 'classes' && Object.values(value ?? {}).some(isLate)));
  return {
    record: Object.fromEntries(entries.filter((entry) => !isLateMap(entry))),
    lateMaps: entries.filter(isLateMap),
  };
}

/** One trigger for each field of a decoded record, or of one with late values. Without `late`, whatever looks like a token is text. */
export function triggersOf(declaration: object, late?: LateValues): Record<string, string> {
  const { record, lateMaps } = late
    ? splitOffLateMaps(declaration, late)
    : { record: declaration as JsonObject, lateMaps: [] };
  const { certname, name, take_from: _, ...rest } = record;
  const fields = Object.entries(flatten(rest));
  const text = (value: Value): string => {
    if (!late) return valueText(value);
    return late.holdsLate(value) ? late.jsonTemplate(value) : valueText(isPlain(value) ? untagged(value) : value);
  };
  // tofu prints no value that is marked as sensitive, and keeps the mark in its state for when the value goes.
  const trigger = (field: string, value: Value): string =>
    !late?.holdsLate(value) && holdsClearSecret(value, [parameterOfField(field) ?? field])
      ? `\${sensitive(${JSON.stringify(text(value))})}`
      : text(value);
  return Object.fromEntries([
    certname ? ['certname', text(certname)] : ['name', text(name ?? '')],
    ...[...fields, ...lateMaps].map(([field, value]) => [shown(asciiOnly(field)), trigger(field, value)]),
  ]);
}
