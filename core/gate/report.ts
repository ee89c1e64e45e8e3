import { LIMITS } from '../errors/limits.ts';
import type { Cause, GateReport } from '../schemas/gate.ts';
import { counted, printable } from '../text/display.ts';
import { Findings } from './findings.ts';
import { firstOf } from './sections.ts';
import { sentencesWithoutSecrets } from './shown-causes.ts';

const LISTED_PROBLEMS = 10;
const CAUSES_OF_A_HOST = 5;

export type Coverage = Pick<
  GateReport,
  'hosts' | 'old_classifier' | 'compared_hosts' | 'compared_nodes' | 'compiled_hosts' | 'revision'
>;

export function caveatSentences({ assumed, unchecked }: Record<'assumed' | 'unchecked', string[]>): string[] {
  return Object.entries({ Assumed: assumed, 'Not checked': unchecked })
    .filter(([, items]) => items.length > 0)
    .map(([title, items]) => `${title}: ${items.join('; ')}`);
}

/** Gathers what the gate finds into a report. */
export class ReportBuilder {
  readonly findings = new Findings();
  readonly coverage: Coverage = { hosts: 0 };
  readonly sources: GateReport['sources'] = [];
  readonly notes: string[] = [];
  /** A problem closes the gate, and no waiver covers it. */
  readonly problems: string[] = [];
  /** The verdict lists the assumptions of an open gate, and what the gate did not check. */
  readonly assumed: string[] = [];
  readonly unchecked: string[] = [];

  report(): GateReport {
    const { findings, problems, assumed, unchecked } = this;
    const failing = findings.hostsIn('differences', 'broken_today');
    const open = failing.length === 0 && problems.length === 0;
    const sentences = [
      open ? `GATE OPEN: ${this.whyOpen()}` : `GATE CLOSED: ${this.whyClosed(failing.length)}`,
      ...caveatSentences(this),
    ];
    return sentencesWithoutSecrets({
      open,
      verdict: sentences.join('. '),
      ...this.coverage,
      failing_hosts: failing.length,
      sources: this.sources,
      problems: firstOf(problems, LISTED_PROBLEMS),
      differences: findings.causes('differences'),
      broken_today: findings.causes('broken_today'),
      waived: findings.causes('waived'),
      harmless: findings.causes('harmless'),
      failing: failing.map(([host, its]) => ({
        host: printable(host),
        causes: [...new Set(its.map(({ cause }) => cause))].slice(0, CAUSES_OF_A_HOST),
      })),
      assumed,
      unchecked,
      notes: this.notes,
    });
  }

  private whyOpen(): string {
    const waived = this.findings.hostsIn('waived').length;
    const harmless = this.findings.hostsIn('harmless').length;
    const exceptions = [waived > 0 && `those waived on ${waived}`, harmless > 0 && `harmless ones on ${harmless}`];
    const but = exceptions.filter(Boolean).join(' and ');
    return `${counted(this.coverage.hosts, 'host')} checked, no differences${but && ` but ${but}`}`;
  }

  private whyClosed(failing: number): string {
    const { problems } = this;
    return [
      failing > 0 && `${failing} of ${counted(this.coverage.hosts, 'host')} would not classify as expected`,
      problems.length > 1 ? `${problems.length} checks could not be made` : problems[0],
    ]
      .filter(Boolean)
      .join('; ');
  }
}

const LISTED_CAUSES = 100;
const LISTED_EXAMPLES = 3;

/** The largest causes, each with a few of its hosts. */
export function abridgedCauses(causes: Cause[], examples = LISTED_EXAMPLES): Cause[] {
  return causes.slice(0, LISTED_CAUSES).map((cause) => ({ ...cause, examples: cause.examples.slice(0, examples) }));
}

/** A note on the causes that `abridgedCauses` leaves out of these groups. */
export function unlistedNotes(...groups: Cause[][]): string[] {
  const unlisted = groups.reduce((sum, { length }) => sum + Math.max(0, length - LISTED_CAUSES), 0);
  return unlisted > 0 ? [`${counted(unlisted, 'smaller cause')} not shown`] : [];
}

/** Cuts the report down to a size that a person can read. `failing` stays whole. */
export function abridged(report: GateReport): GateReport {
  const { differences, broken_today, waived, harmless = [] } = report;
  return {
    ...report,
    differences: abridgedCauses(differences),
    broken_today: abridgedCauses(broken_today),
    waived: abridgedCauses(waived),
    harmless: abridgedCauses(harmless),
    notes: [...report.notes.slice(0, LISTED_CAUSES), ...unlistedNotes(differences, broken_today, waived, harmless)],
  };
}

function withoutDiffs(report: GateReport): string {
  return JSON.stringify(report, (key, value) => (key === 'diff' ? undefined : value));
}

function fitsLimit(json: string): boolean {
  return new TextEncoder().encode(json).length <= LIMITS.gateResultBytes;
}

/**
 * A stored report has no diffs, because a catalog has Hiera's data, and whoever may look a node up may read the report.
 * If it would pass the size limit it is abridged, and if that is not enough its failing hosts lose their causes.
 */
export function forStoring(report: GateReport): GateReport {
  const whole = withoutDiffs(report);
  if (fitsLimit(whole)) return JSON.parse(whole);
  const short = withoutDiffs(abridged(report));
  const stored: GateReport = JSON.parse(short);
  return fitsLimit(short) ? stored : { ...stored, failing: stored.failing?.map(({ host }) => ({ host, causes: [] })) };
}
