import { hasSecretName, VALUE_NOT_SHOWN } from '../errors/secret-names.ts';
import type { Cause, GateReport } from '../schemas/gate.ts';
import { holdsClearSecret } from '../values/clear-secrets.ts';
import { withSecretsMasked } from '../values/text-secrets.ts';
import type { CauseGroup } from './findings.ts';
import { GROUP_TITLES } from './formats.ts';

// A stored report as a caller without a token sees it. An earlier release, or another program, may have put secrets into it.

/** `text` says how a host has the cause. */
export function detailWithoutSecrets({ cause }: Pick<Cause, 'cause'>, text: string): string {
  const names = Array.from(cause.matchAll(/`([^`]+)`/g), ([, name = '']) => name);
  const isSecret = text !== '' && (names.some((name) => hasSecretName([name])) || holdsClearSecret(text, []));
  return isSecret ? VALUE_NOT_SHOWN : text;
}

export function causeWithoutSecrets<Item extends Cause>(cause: Item): Item {
  const hidden = (text: string): string => detailWithoutSecrets(cause, text);
  const examples = cause.examples.map(({ host, detail, diff }) => ({
    host,
    detail: hidden(detail),
    diff: diff?.map(hidden),
  }));
  return { ...cause, examples };
}

/** The sentences of a report quote the commands that the gate ran, and what those wrote. */
export function sentencesWithoutSecrets<Report extends Omit<GateReport, CauseGroup>>(report: Report): Report {
  const { verdict, problems, notes, assumed, unchecked, sources, old_classifier, servers } = report;
  const sentences = JSON.stringify({ verdict, problems, notes, assumed, unchecked, sources, old_classifier, servers });
  return {
    ...report,
    ...JSON.parse(sentences, (_key, its) => (typeof its === 'string' ? withSecretsMasked(its) : its)),
  };
}

export function reportWithoutSecrets(report: GateReport): GateReport {
  const groups = Object.keys(GROUP_TITLES) as CauseGroup[];
  return {
    ...sentencesWithoutSecrets(report),
    ...Object.fromEntries(groups.map((group) => [group, report[group]?.map(causeWithoutSecrets)])),
  };
}
