import type { Cause } from '../schemas/gate.ts';
import { counted } from '../text/display.ts';
import { markdownText } from '../text/markdown.ts';
import { abridgedCauses, unlistedNotes } from './report.ts';
import { firstOf, type Section, sectionsAsMarkdown, sectionsAsText } from './sections.ts';

// The report on what a plan would do to catalogs, as text and as Markdown.

export interface PreviewReport {
  /** Runs that would fail. */
  failing: Cause[];
  changes: Cause[];
  /** Hosts whose catalogs could not be compiled, or do not show everything that may change. */
  not_compared: Cause[];
  /** Hosts whose answer changes, and whose catalog stays the same. */
  harmless: string[];
  /** New nodes whose catalog compiles. */
  compiling: string[];
  /** Checks that could not be made. */
  problems: string[];
  notes: string[];
}

function hostsIn(causes: Cause[]): number {
  return new Set(causes.flatMap(({ examples }) => examples.map(({ host }) => host))).size;
}

function summaryOf(report: PreviewReport): string {
  const { failing, changes, not_compared, harmless, compiling, problems } = report;
  const counts = [
    `${counted(hostsIn(changes), 'host')} would change`,
    `${hostsIn(failing)} would fail`,
    `${harmless.length} would stay the same`,
    compiling.length > 0 && `${compiling.length} new would compile`,
    not_compared.length > 0 && `${hostsIn(not_compared)} could not be compared`,
    problems.length > 0 && `${counted(problems.length, 'check')} could not be made`,
  ];
  return `Catalogs: ${counts.filter(Boolean).join(', ')}.`;
}

const LISTED_HOSTS = 50;

export function previewText(report: PreviewReport, format: 'text' | 'markdown'): string {
  const { failing, changes, not_compared, harmless, problems } = report;
  const sections: Section[] = [
    ['Runs that would fail', abridgedCauses(failing, LISTED_HOSTS)],
    ['Changes in catalogs', abridgedCauses(changes, LISTED_HOSTS)],
    ['Not compared', abridgedCauses(not_compared, LISTED_HOSTS)],
    ['Harmless: the catalog stays the same', firstOf(harmless, LISTED_HOSTS)],
    ['Problems', firstOf(problems, LISTED_HOSTS)],
    ['Notes', [...report.notes, ...unlistedNotes(failing, changes, not_compared)]],
  ];
  return format === 'text'
    ? [...sectionsAsText(sections), '', summaryOf(report)].join('\n')
    : [...sectionsAsMarkdown(sections), '', `**${markdownText(summaryOf(report))}**`].join('\n');
}
