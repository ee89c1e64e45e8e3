import { NOT_SHOWN } from '../gate/findings.ts';
import { isJsonObject, type Json } from '../values/json.ts';
import type { Redactor } from './redactor.ts';

/** A gate may have shown the values of this host's parameter, although encapi never stored them. */
export interface ShownParameter {
  host: string;
  parameter: string;
}

/** A stored gate result without the secrets, and without the values that it shows for `shown`. */
export function redactedReport(report: Json, redactor: Redactor, shown: ShownParameter | undefined, cause = ''): Json {
  if (typeof report === 'string') return redactor.inText(report, report === cause ? '' : cause);
  if (Array.isArray(report)) return report.map((item) => redactedReport(item, redactor, shown, cause));
  if (!isJsonObject(report)) return report;
  const within = typeof report.cause === 'string' ? report.cause : cause;
  const isShown = shown && report.host === shown.host && within.startsWith(`parameter \`${shown.parameter}\``);
  const entries = Object.entries(isShown ? { ...report, detail: NOT_SHOWN } : report);
  const redacted = (key: string, item: Json): Json => {
    if (key === 'host') return item;
    if (key !== 'diff' || !Array.isArray(item)) return redactedReport(item, redactor, shown, within);
    return item.map((line) => redactor.inDiffLine(String(line), `${within} ${line}`));
  };
  return Object.fromEntries(entries.map(([key, item]) => [key, redacted(key, item)]));
}
