import type { ResourcePlan } from '../core/schemas/resources.ts';
import { counted, printable, someOf } from '../core/text/display.ts';
import { isEmpty } from '../core/values/json.ts';
import { UNKNOWN_NAME } from './connection.ts';
import { type Diagnostic, warning } from './diagnostics.ts';
import { type Attributes, UNKNOWN } from './plugin/values.ts';

// The plan of a resource as tofu shows it. What an attribute cannot show comes as a warning.

const STOPS =
  'If that would delete or reclassify a host in a way that this plan does not show, the apply writes nothing here, and tofu ' +
  'reports an "inconsistent final plan". The next plan then shows the change.';

function hostsText(lines: Record<string, string[]>): string {
  return Object.entries(lines)
    .flatMap(([hosts, changes]) => [`${hosts}:`, ...changes.map((change) => `  ${change}`)])
    .join('\n');
}

function orNull<Shown extends object>(shown: Shown): Shown | null {
  return isEmpty(shown) ? null : shown;
}

export function effectAttributes(
  { deleted, reclassified, added, changed }: ResourcePlan,
  isCertain: boolean,
): Attributes {
  return {
    deleted_hosts: orNull(deleted),
    reclassified_hosts: orNull(reclassified),
    added_hosts: isCertain ? orNull(added) : UNKNOWN,
    changed_hosts: isCertain ? orNull(changed) : UNKNOWN,
  };
}

export function notesOf({ notes }: Pick<ResourcePlan, 'notes'>): Diagnostic[] {
  return notes.map((note) => warning(`encapi: ${note.split(/[,;:] | \(/)[0]}`, `${note}.`));
}

/** An attribute cannot show this, because tofu would insist on it at the apply. */
export function uncertainWarning(key: string, { added, changed }: ResourcePlan, isNewNode: boolean): Diagnostic {
  const known = hostsText({ ...added, ...changed });
  const open = `What ${known ? 'else ' : ''}comes from roles and groups depends on values that are known only after the apply.`;
  const detail = [known, isNewNode ? open : `${open} ${STOPS}`].filter(Boolean).join('\n\n');
  const shown = (text: string): string => text.replaceAll(UNKNOWN_NAME, '(known after apply)');
  return warning(shown(`Unknown values may change the effect of ${key}`), shown(detail));
}

export function doubtWarnings(certnames: string[]): Diagnostic[] {
  const detail = `Each of these is deleted unless a certname that is still unknown turns out to be it: ${certnames.map(printable).join(', ')}`;
  return certnames.length > 0 ? [warning(`${someOf(certnames)} may be deleted`, detail)] : [];
}

/** Warnings about new hosts share a summary, so that tofu shows only one of many. */
export function jointWarnings(lines: Record<string, string[]>, areNew: boolean): Diagnostic[] {
  const subject = areNew ? 'New hosts also get' : `${someOf(Object.keys(lines))} also gets`;
  return isEmpty(lines) ? [] : [warning(`${subject} what this plan changes in roles and groups`, hostsText(lines))];
}

/** A deletion has no attributes in which to show its effect. */
export function deletionWarnings(key: string, { deleted, reclassified, changed }: ResourcePlan): Diagnostic[] {
  const deletes = deleted.length > 0 && `It deletes ${counted(deleted.length, 'host')}: ${deleted.join(', ')}`;
  const lines = [deletes, hostsText(reclassified), hostsText(changed)].filter(Boolean);
  return lines.length > 0 ? [warning(`Destroying ${key} reaches hosts`, lines.join('\n'))] : [];
}
