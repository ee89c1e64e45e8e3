import { LIMITS } from '../errors/limits.ts';
import type { Cause, FailingHost, GateReport } from '../schemas/gate.ts';
import { counted, printable } from '../text/display.ts';
import { placeOfError } from './compile-errors.ts';
import { CLOSING_GROUPS, Findings } from './findings.ts';
import { ANY_UNKNOWN_HOST } from './made-up-name.ts';
import { firstOf } from './sections.ts';
import { sentencesWithoutSecrets } from './shown-causes.ts';

const LISTED_PROBLEMS = 10;
const CAUSES_OF_A_HOST = 5;

export type Coverage = Pick<
  GateReport,
  | 'hosts'
  | 'old_classifier'
  | 'compared_hosts'
  | 'compared_nodes'
  | 'compiled_hosts'
  | 'servers'
  | 'revision'
  | 'cutover'
  | 'new_nodes'
  | 'admitted_hosts'
>;

/** Gathers what the gate finds into a report. */
export class ReportBuilder {
  readonly findings = new Findings();
  readonly coverage: Coverage = { hosts: 0 };
  readonly sources: GateReport['sources'] = [];
  readonly notes: string[] = [];
  /** A problem closes the gate, and no waiver covers it. */
  readonly problems: string[] = [];
  /** What the options left out of the run. The verdict lists it. */
  readonly unchecked: string[] = [];

  report(): GateReport {
    const { findings, problems, unchecked } = this;
    const failing = findings.hostsIn(...CLOSING_GROUPS).map(
      ([host, its]): FailingHost => ({
        host: printable(host),
        result: its.every(({ isUnproved }) => isUnproved) ? 'not_proved' : 'different',
        causes: [...new Set(its.map(({ cause }) => cause))].slice(0, CAUSES_OF_A_HOST),
      }),
    );
    const open = failing.length === 0 && problems.length === 0;
    const outcome = open ? `GATE OPEN: ${this.whyOpen()}` : `GATE CLOSED: ${this.whyClosed(failing)}`;
    return sentencesWithoutSecrets({
      open,
      verdict: unchecked.length > 0 ? `${outcome}. Not checked: ${unchecked.join('; ')}` : outcome,
      ...this.coverage,
      failing_hosts: failing.length,
      not_proved_hosts: failing.filter(({ result }) => result === 'not_proved').length,
      sources: this.sources,
      problems,
      differences: findings.causes('differences'),
      broken_today: findings.causes('broken_today'),
      not_proved: findings.causes('not_proved'),
      waived: findings.causes('waived'),
      harmless: findings.causes('harmless'),
      failing,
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

  private whyClosed(failing: FailingHost[]): string {
    const { problems } = this;
    const listed = failing.filter(({ host }) => host !== ANY_UNKNOWN_HOST);
    const different = listed.filter(({ result }) => result === 'different').length;
    const notProved = listed.length - different;
    const all = counted(this.coverage.hosts, 'host');
    return [
      different > 0 && `${different} of ${all} would not classify as expected`,
      listed.length < failing.length && 'a new host would not be treated as it is today',
      problems.length > 1 ? `${problems.length} checks could not be made` : problems[0],
      notProved > 0 && `${notProved} of ${all} ${notProved === 1 ? 'is' : 'are'} not proved`,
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
  const { differences, broken_today, not_proved = [], waived, harmless = [] } = report;
  return {
    ...report,
    problems: firstOf(report.problems, LISTED_PROBLEMS),
    differences: abridgedCauses(differences),
    broken_today: abridgedCauses(broken_today),
    not_proved: abridgedCauses(not_proved),
    waived: abridgedCauses(waived),
    harmless: abridgedCauses(harmless),
    notes: [
      ...report.notes.slice(0, LISTED_CAUSES),
      ...unlistedNotes(differences, broken_today, not_proved, waived, harmless),
    ],
  };
}

const QUOTES_AN_ERROR =
  /^(?:compiles today, will fail to compile|it fails to compile|it compiles (?:on|here under) neither)/;

function withoutDiffs(report: GateReport): string {
  return JSON.stringify(report, (key, value) => {
    if (key === 'diff') return undefined;
    if (!value?.examples || !QUOTES_AN_ERROR.test(value.cause)) return value;
    const examples = (value as Cause).examples.map(({ host, detail }) => ({ host, detail: placeOfError(detail) }));
    return { ...value, examples };
  });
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
  return fitsLimit(short) ? stored : { ...stored, failing: stored.failing?.map((its) => ({ ...its, causes: [] })) };
}
