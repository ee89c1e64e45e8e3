import type { Cause, GateReport } from '../schemas/gate.ts';
import { counted } from '../text/display.ts';
import { markdownText } from '../text/markdown.ts';
import type { CauseGroup } from './findings.ts';
import { exampleLines, headline, type Section, sectionsAsMarkdown, sectionsAsText } from './sections.ts';

// The gate's report as text, JSON, JUnit XML and Markdown.

export const GROUP_TITLES: Record<CauseGroup, string> = {
  differences: 'Differences',
  broken_today: 'Cannot classify today either: fix or waive',
  not_proved: 'Not proved',
  waived: 'Waived',
  harmless: 'Harmless: the catalog stays the same',
};

function groupsOf(report: GateReport): [title: string, causes: Cause[], group: CauseGroup][] {
  return (Object.keys(GROUP_TITLES) as CauseGroup[]).map((group) => [GROUP_TITLES[group], report[group] ?? [], group]);
}

function sectionsOf(report: GateReport): Section[] {
  return [
    ...groupsOf(report).map(([title, causes]): Section => [title, causes]),
    ['Problems', report.problems],
    ['Notes', report.notes],
  ];
}

/** Says in a line or two what the run covered. */
export function coverageLines(report: Omit<GateReport, CauseGroup>): string[] {
  const { sources, old_classifier, compared_hosts = 0, compiled_hosts, servers, revision } = report;
  const checked = [
    old_classifier && `${counted(compared_hosts, 'host')} against ${old_classifier.name}`,
    compiled_hosts !== undefined &&
      `the catalogs of ${compiled_hosts}${servers ? ` on ${servers.old} and ${servers.new}` : ''}`,
    revision !== undefined && `revision ${revision} of encapi`,
  ].filter(Boolean);
  return [
    `Expected hosts: ${sources.map(({ name, hosts }) => `${hosts} from ${name}`).join(', ') || 'none'}`,
    ...(checked.length > 0 ? [`Checked: ${checked.join(', ')}`] : []),
  ];
}

function text(report: GateReport): string {
  return [...coverageLines(report), ...sectionsAsText(sectionsOf(report)), '', report.verdict].join('\n');
}

function markdown(report: GateReport): string {
  return [
    '## encapi gate',
    ...coverageLines(report).map((line) => `\n${markdownText(line)}`),
    ...sectionsAsMarkdown(sectionsOf(report)),
    '',
    `**${markdownText(report.verdict)}**`,
  ].join('\n');
}

function xmlText(raw: string): string {
  return raw.replace(/[\ufffe\uffff]/g, '?').replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

type JunitResult = 'failure' | 'error' | 'skipped' | undefined;

const JUNIT_RESULTS: Record<CauseGroup, JunitResult> = {
  differences: 'failure',
  broken_today: 'failure',
  not_proved: 'failure',
  waived: 'skipped',
  harmless: undefined,
};

/** A check that could not be made is an error, and a difference or a host that is not proved a failure. */
function junit(report: GateReport): string {
  type Case = [title: string, name: string, outcome: JunitResult, body?: string];
  const cases: Case[] = [
    ...report.problems.map((problem): Case => ['Problems', problem, 'error']),
    ...groupsOf(report).flatMap(([title, causes, group]) =>
      causes.map((cause): Case => [title, headline(cause), JUNIT_RESULTS[group], exampleLines(cause).join('\n')]),
    ),
    ['Verdict', report.verdict, report.open ? undefined : 'failure'],
  ];
  const testCase = ([title, name, outcome, body = '']: Case): string => {
    const result = outcome ? `<${outcome} message="${xmlText(name)}">${xmlText(body)}</${outcome}>` : '';
    return `    <testcase classname="${xmlText(title)}" name="${xmlText(name)}">${result}</testcase>`;
  };
  const count = (outcome: JunitResult): number => cases.filter((each) => each[2] === outcome).length;
  const counts = `tests="${cases.length}" failures="${count('failure')}" errors="${count('error')}"`;
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    `<testsuites ${counts}>`,
    `  <testsuite name="encapi gate" ${counts} skipped="${count('skipped')}">`,
    ...cases.map(testCase),
    `    <system-out>${xmlText([...coverageLines(report), ...report.notes].join('\n'))}</system-out>`,
    '  </testsuite>',
    '</testsuites>',
  ].join('\n');
}

export const GATE_FORMATS = {
  text,
  json: (report: GateReport): string => JSON.stringify(report, null, 2),
  junit,
  markdown,
};
