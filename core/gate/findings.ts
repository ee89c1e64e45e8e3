import type { Cause, Waiver } from '../schemas/gate.ts';
import { printable } from '../text/display.ts';
import { compareText } from '../values/json.ts';
import { type Difference, parameterOf } from './difference.ts';

/** A difference, with the waiver that covers it or the verdict that it is harmless. */
export interface Finding extends Difference {
  waiver?: Waiver;
  /** A harmless difference changes no catalog. */
  harmless?: boolean;
}

export type CauseGroup = 'differences' | 'broken_today' | 'not_proved' | 'waived' | 'harmless';

/** A finding in one of these groups closes the gate. */
export const CLOSING_GROUPS: CauseGroup[] = ['differences', 'broken_today', 'not_proved'];

export const NOT_SHOWN = 'the values are sensitive, and not shown';

function groupOf({ harmless, waiver, brokenToday, isUnproved }: Finding): CauseGroup {
  if (harmless) return 'harmless';
  if (waiver) return 'waived';
  if (isUnproved) return 'not_proved';
  return brokenToday ? 'broken_today' : 'differences';
}

export class Findings {
  /** Parameters that some catalog has in a sensitive value. Their values are shown for no host. */
  readonly sensitive = new Set<string>();
  private readonly byHost = new Map<string, Finding[]>();

  add(host: string, findings: Finding[]): void {
    if (findings.length > 0) this.byHost.set(host, [...(this.byHost.get(host) ?? []), ...findings]);
  }

  /** Returns the hosts that have findings in these groups, sorted by name, with sensitive values hidden. */
  hostsIn(...groups: CauseGroup[]): [host: string, findings: Finding[]][] {
    const shown = (finding: Finding): Finding =>
      finding.holdsSecret || this.sensitive.has(parameterOf(finding) as string)
        ? { ...finding, detail: NOT_SHOWN, pins: undefined }
        : finding;
    return [...this.byHost]
      .map(([host, all]): [string, Finding[]] => [host, all.filter((its) => groups.includes(groupOf(its))).map(shown)])
      .filter(([, findings]) => findings.length > 0)
      .sort(([a], [b]) => compareText(a, b));
  }

  /**
   * The causes that are about a whole run come first, such as a compile that fails, and then those with the most hosts.
   * If a host has a cause twice, only its first detail is shown.
   */
  causes(group: CauseGroup): Cause[] {
    const causes = new Map<string, Cause>();
    const leading = new Set<Cause>();
    for (const [certname, findings] of this.hostsIn(group)) {
      const host = printable(certname);
      for (const { subject, cause, waiver, detail, diff, remedy } of findings) {
        const heading = group === 'waived' ? `${cause} (${printable(waiver?.reason ?? '')})` : cause;
        const entry = causes.get(heading) ?? { cause: heading, hosts: 0, examples: [] };
        causes.set(heading, entry);
        if (subject.kind === 'catalog') entry.in_catalog = true;
        if (subject.kind === 'host' || subject.kind === 'unproved') leading.add(entry);
        if (remedy && group === 'not_proved') entry.remedy = remedy;
        if (entry.examples.at(-1)?.host === host) continue;
        entry.hosts = entry.examples.push({ host, detail, ...(diff && { diff }) });
      }
    }
    const rank = (cause: Cause): number => Number(!leading.has(cause));
    return [...causes.values()].sort((a, b) => rank(a) - rank(b) || b.hosts - a.hosts || compareText(a.cause, b.cause));
  }
}
