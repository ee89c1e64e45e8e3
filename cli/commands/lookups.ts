import type { Command } from 'commander';
import { formatProblem } from '../../core/errors/problem.ts';
import { ageText } from '../../core/match/known-facts.ts';
import { showValue } from '../../core/plan/plan-text.ts';
import type { Explanation, Origin } from '../../core/schemas/history.ts';
import { printable, shorten } from '../../core/text/display.ts';
import type { Json } from '../../core/values/json.ts';
import { jsonText } from '../../core/values/json-writer.ts';
import { AS_RUBY, readYaml } from '../../core/values/yaml-reader.ts';
import { clientFor, defineRead, type JsonFlag } from '../options.ts';
import { print, show, table, toSeconds, warn } from '../output.ts';

function layerText({ layer, group }: Pick<Origin, 'layer' | 'group'>): string {
  return group === undefined ? layer : `group ${group}`;
}

function groupLines({ groups = [], admitted_by }: Explanation): string[] {
  const rows = groups.map(({ name, priority, stack, because }) => [name, priority, stack, because.join('; ')]);
  return [
    ...(admitted_by ? [`\nThis host is not listed. Group ${printable(admitted_by)} admits it.`] : []),
    ...(rows.length > 0 ? [`\n${table(['GROUP', 'PRIORITY', 'STACK', 'MATCHES BECAUSE'], rows)}`] : []),
  ];
}

function factLines({ facts }: Explanation): string[] {
  if (!facts) return [];
  const { known, unknown, undecided_groups, failure, changes } = facts;
  const shown = (value: Json | undefined): string =>
    value === undefined ? '(needs a token)' : shorten(showValue(value), 60);
  const rows = [
    ...known.map(({ field, value, seen_at }) => [field, shown(value), ageText(seen_at)]),
    ...unknown.map((field) => [field, '(not known)', '']),
  ];
  const moves = changes.map(({ at, joined, left, fields }) => [
    at,
    joined.join(', '),
    left.join(', '),
    fields
      .map(({ field, before, after }) =>
        after === undefined ? field : `${field}: ${shown(before)} -> ${shown(after)}`,
      )
      .join('; '),
  ]);
  return [
    rows.length > 0 && table(['FACT', 'LAST KNOWN VALUE', 'SEEN'], rows),
    moves.length > 0 && table(['FACTS CHANGED', 'JOINED', 'LEFT', 'BECAUSE'], moves),
    undecided_groups.length > 0 && printable(`Groups that depend on what is not known: ${undecided_groups.join(', ')}`),
    failure && printable(`A lookup without facts fails: ${failure}`),
  ].flatMap((part) => (part ? `\n${part}` : []));
}

function explanationText(explanation: Explanation): string {
  const { role, values, hiera_files, warnings = [] } = explanation;
  const rows = values.map(({ field, value, exact, layer, group, overrides, set_by }) => [
    field,
    shorten(showValue(value, exact), 60),
    layer === 'role' ? role : layerText({ layer, group }),
    overrides.map((lost) => `${shorten(showValue(lost.value, lost.exact), 30)} (${layerText(lost)})`).join(', '),
    set_by && `${set_by.actor}, ${toSeconds(set_by.at)}, changeset ${set_by.changeset}`,
  ]);
  return [
    table(['FIELD', 'VALUE', 'FROM', 'OVERRIDES', 'SET BY'], rows),
    ...groupLines(explanation),
    ...factLines(explanation),
    ...(values.some(({ set_by }) => set_by)
      ? []
      : ['\nWho set each value is shown with a token that may read history.']),
    ...(hiera_files.length > 0 ? ['\nHiera files of the role:'] : []),
    ...hiera_files.map((file) => `  ${file}`),
    ...warnings.map((warning) => `\n${printable(formatProblem(warning))}`),
  ].join('\n');
}

export function addLookupCommands(program: Command): void {
  defineRead(
    program,
    'classify <certname>',
    'Print what Puppet gets for a node',
    'encapi classify k8swrk01.main.example.net',
  )
    .option('--class-params', 'also give the class parameters that send_class_params keeps back')
    .action(async (certname: string, flags: JsonFlag & { classParams?: boolean }) => {
      const { document, fallback, admittedBy, ageSeconds } = await clientFor().classify(certname, flags);
      if (fallback) warn("the node is not seeded; this is the old classifier's answer");
      if (admittedBy) warn(`the host is not listed; group ${admittedBy} admits it`);
      if (ageSeconds !== undefined) warn(`the server's database has not confirmed this answer for ${ageSeconds} s`);
      print(flags.json ? jsonText(readYaml(document, AS_RUBY)[0] ?? null) : document);
    });

  defineRead(
    program,
    'explain <certname>',
    'Show where each value of a node comes from',
    'encapi explain k8swrk01.main.example.net',
  ).action(async (certname: string, flags: JsonFlag) =>
    show(flags, await clientFor().explain(certname), explanationText),
  );
}
