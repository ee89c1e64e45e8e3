import type { Cause, GateReport } from '../schemas/gate.ts';
import { counted, printable } from '../text/display.ts';
import { compareText } from '../values/json.ts';
import type { Difference } from './compare.ts';
import type { Waivers } from './waivers.ts';

type Group = 'differences' | 'broken_today' | 'waived';

const LISTED_PROBLEMS = 10;

/** Gathers what the gate finds, host by host, into a report. */
export class ReportBuilder {
  readonly sources: GateReport['sources'] = [];
  readonly notes: string[] = [];
  /** What closes the gate whatever is waived. */
  readonly problems: string[] = [];
  private readonly waivers: Waivers;
  private readonly failing = new Set<string>();
  /** Cause to host to detail. */
  private readonly groups: Record<Group, Map<string, Map<string, string>>> = {
    differences: new Map(),
    broken_today: new Map(),
    waived: new Map(),
  };

  constructor(waivers: Waivers) {
    this.waivers = waivers;
  }

  add(host: string, differences: Difference[]): void {
    for (const difference of differences) {
      const waiver = this.waivers.covering(host, difference);
      if (!waiver) this.failing.add(host);
      const unwaived: Group = difference.brokenToday ? 'broken_today' : 'differences';
      const causes = this.groups[waiver ? 'waived' : unwaived];
      const cause = waiver ? `${difference.cause} (${printable(waiver.reason)})` : difference.cause;
      const hosts = causes.get(cause) ?? new Map<string, string>();
      if (!hosts.has(host)) causes.set(cause, hosts.set(host, difference.detail));
    }
  }

  report(hosts: number): GateReport {
    const { problems, failing } = this;
    const reasons = [
      ...(failing.size > 0 ? [`${failing.size} of ${counted(hosts, 'host')} would not classify as expected`] : []),
      ...(problems.length > 0
        ? [problems.length === 1 ? problems[0] : `${problems.length} checks could not be made`]
        : []),
    ];
    const waived = new Set([...this.groups.waived.values()].flatMap((waivedHosts) => [...waivedHosts.keys()])).size;
    const passed = `${counted(hosts, 'host')} checked, no differences${waived > 0 ? ` but those waived on ${waived}` : ''}`;
    const unlisted = problems.length - LISTED_PROBLEMS;
    return {
      open: reasons.length === 0,
      verdict: reasons.length === 0 ? `GATE OPEN: ${passed}` : `GATE CLOSED: ${reasons.join('; ')}`,
      hosts,
      failing_hosts: failing.size,
      sources: this.sources,
      problems: [...problems.slice(0, LISTED_PROBLEMS), ...(unlisted > 0 ? [`and ${unlisted} more`] : [])],
      differences: this.causes('differences'),
      broken_today: this.causes('broken_today'),
      waived: this.causes('waived'),
      notes: [...this.notes, ...this.waivers.notes()],
    };
  }

  private causes(group: Group): Cause[] {
    const causes = [...this.groups[group]].map(([cause, hosts]) => ({
      cause,
      hosts: hosts.size,
      examples: [...hosts]
        .sort(([a], [b]) => compareText(a, b))
        .map(([host, detail]) => ({ host: printable(host), detail })),
    }));
    return causes.sort((a, b) => b.hosts - a.hosts || compareText(a.cause, b.cause));
  }
}

/** The report at a size to read or store: the largest causes, each with a few of its hosts. */
export function abridged(report: GateReport, examples = 3, listed = 100): GateReport {
  const cut = (causes: Cause[]): Cause[] =>
    causes.slice(0, listed).map((cause) => ({ ...cause, examples: cause.examples.slice(0, examples) }));
  const { differences, broken_today, waived } = report;
  const unlisted = [differences, broken_today, waived].reduce(
    (sum, { length }) => sum + Math.max(0, length - listed),
    0,
  );
  return {
    ...report,
    differences: cut(differences),
    broken_today: cut(broken_today),
    waived: cut(waived),
    notes: [
      ...report.notes.slice(0, listed),
      ...(unlisted > 0 ? [`${counted(unlisted, 'smaller cause')} not shown`] : []),
    ],
  };
}
