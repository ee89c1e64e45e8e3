import type { Cause, GateReport } from '../schemas/gate.ts';
import { counted } from '../text/display.ts';

// The gate's report as text, JSON, JUnit XML and Markdown.

export const GROUP_TITLES = {
  differences: 'Differences',
  broken_today: 'Cannot classify today either: mend or waive',
  waived: 'Waived',
} as const;

function groupsOf(report: GateReport): [title: string, causes: Cause[], failed: boolean][] {
  const keys = Object.keys(GROUP_TITLES) as (keyof typeof GROUP_TITLES)[];
  return keys.filter((key) => report[key].length > 0).map((key) => [GROUP_TITLES[key], report[key], key !== 'waived']);
}

function headline({ hosts, cause }: Cause): string {
  return `${counted(hosts, 'host')}: ${cause}`;
}

function exampleLines({ hosts, examples }: Cause): string[] {
  const rest = hosts > examples.length ? [`and ${hosts - examples.length} more`] : [];
  return [...examples.map(({ host, detail }) => `${host}: ${detail}`), ...rest];
}

function sourcesLine({ sources }: GateReport): string {
  return `Expected hosts: ${sources.map(({ name, hosts }) => `${hosts} from ${name}`).join(', ') || 'none'}`;
}

function lists({ problems, notes }: GateReport): [string, string[]][] {
  const titled: [string, string[]][] = [
    ['Problems', problems],
    ['Notes', notes],
  ];
  return titled.filter(([, items]) => items.length > 0);
}

function text(report: GateReport): string {
  const causes = groupsOf(report).flatMap(([title, group]) => [
    `\n${title}`,
    ...group.flatMap((cause) => [`  ${headline(cause)}`, ...exampleLines(cause).map((line) => `      ${line}`)]),
  ]);
  const rest = lists(report).flatMap(([title, items]) => [`\n${title}`, ...items.map((item) => `  ${item}`)]);
  return [sourcesLine(report), ...causes, ...rest, '', report.verdict].join('\n');
}

/** Users' text stays text: no markup, link or mention comes of it. */
function markdownText(raw: string): string {
  return raw.replace(/[\\`*_[\]<>|~&#!@$]|:(?=\/\/)/g, (character) => `&#${character.charCodeAt(0)};`);
}

function markdown(report: GateReport): string {
  // Every second piece lay between backticks, and inside a code span nothing is markup.
  const withCode = (raw: string): string => {
    const pieces = raw.split('`');
    if (pieces.length % 2 === 0 || pieces.slice(1, -1).includes('')) return markdownText(raw);
    return pieces.map((piece, index) => (index % 2 === 1 ? piece : markdownText(piece))).join('`');
  };
  const causes = groupsOf(report).flatMap(([title, group]) => [
    `\n### ${title}\n`,
    ...group.flatMap((cause) => [
      `- ${withCode(headline(cause))}`,
      ...exampleLines(cause).map((line) => `  - ${markdownText(line)}`),
    ]),
  ]);
  const rest = lists(report).flatMap(([title, items]) => [
    `\n### ${title}\n`,
    ...items.map((item) => `- ${markdownText(item)}`),
  ]);
  return [
    '## encapi gate',
    '',
    sourcesLine(report),
    ...causes,
    ...rest,
    '',
    `**${markdownText(report.verdict)}**`,
  ].join('\n');
}

function xmlText(raw: string): string {
  return raw.replace(/[\ufffe\uffff]/g, '?').replace(/[<>&"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

function junit(report: GateReport): string {
  const testCase = (group: string, name: string, outcome?: 'failure' | 'skipped', body = ''): string => {
    const result = outcome ? `<${outcome} message="${xmlText(name)}">${xmlText(body)}</${outcome}>` : '';
    return `    <testcase classname="${xmlText(group)}" name="${xmlText(name)}">${result}</testcase>`;
  };
  const cases = [
    ...report.problems.map((problem) => testCase('Problems', problem, 'failure')),
    ...groupsOf(report).flatMap(([title, group, failed]) =>
      group.map((cause) =>
        testCase(title, headline(cause), failed ? 'failure' : 'skipped', exampleLines(cause).join('\n')),
      ),
    ),
    testCase('Verdict', report.verdict, report.open ? undefined : 'failure'),
  ];
  const failures =
    report.problems.length + report.differences.length + report.broken_today.length + Number(!report.open);
  return [
    '<?xml version="1.0" encoding="UTF-8"?>',
    '<testsuites>',
    `  <testsuite name="encapi gate" tests="${cases.length}" failures="${failures}" skipped="${report.waived.length}">`,
    ...cases,
    `    <system-out>${xmlText([sourcesLine(report), ...report.notes].join('\n'))}</system-out>`,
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
