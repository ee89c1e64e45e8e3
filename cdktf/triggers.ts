import { toClasses } from '../core/classification.ts';
import { escapeCodeUnit } from '../core/faults.ts';
import { flatten } from '../core/fields.ts';
import type { Json, JsonObject } from '../core/json.ts';
import type { Classes } from '../core/model.ts';
import { readAsTyped } from '../core/yaml/scalars.ts';
import { yamlValue } from '../core/yaml/write.ts';
import { jsonTemplate, withStandIns } from './late-values.ts';

// Triggers are what a reviewer reads in the plan. The values that the server gets travel in the payload.

/** Text that Terraform shows as it is, not as a template, and that CDKTF does not take for a token. */
function shown(text: string): string {
  return text.replace(/([$%])\{/g, '$1$1{').replace(/(?<=TfToken)\[|(?<=e)\+(?=289)/g, escapeCodeUnit);
}

/** Terraform quotes every trigger, so text needs its own quotes only where it could pass for another type. */
function valueText(value: Json): string {
  const isPlainText =
    typeof value === 'string' && readAsTyped(value) === value && /^[^"'[{\p{Cc}]\P{Cc}*$/u.test(value);
  return shown(isPlainText ? value : yamlValue(value));
}

/** One trigger per field. With `late`, the record may hold values that are only known at apply time. */
export function triggersOf(record: object, late: boolean): Record<string, string> {
  const { certname, name, classes, take_from: _, ...rest } = record as JsonObject;
  const fields = flatten({ ...rest, classes: toClasses(classes as Classes | undefined) });
  const text = (value: Json): string => {
    let holdsLate = false;
    if (late) {
      withStandIns(value, () => {
        holdsLate = true;
        return null;
      });
    }
    return holdsLate ? jsonTemplate(value) : valueText(value);
  };
  return Object.fromEntries([
    certname ? ['certname', text(certname)] : ['name', text(name ?? '')],
    ...[...fields].map(([field, value]) => [shown(field.replace(/[^ -~]/g, escapeCodeUnit)), text(value)]),
  ]);
}
