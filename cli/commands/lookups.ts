import type { Command } from 'commander';
import { formatProblem } from '../../core/errors/problem.ts';
import { showValue } from '../../core/plan/plan-text.ts';
import type { Explanation } from '../../core/schemas/history.ts';
import { printable, shorten } from '../../core/text/display.ts';
import { jsonText } from '../../core/values/json-writer.ts';
import { AS_RUBY, readYaml } from '../../core/values/yaml-reader.ts';
import { clientFor, define, type JsonFlag, withJsonOption } from '../options.ts';
import { print, show, table, toSeconds, warn } from '../output.ts';

function explanationText({ role, values, hiera_files, warnings = [] }: Explanation): string {
  const rows = values.map(({ field, value, exact, layer, overrides, set_by }) => [
    field,
    shorten(showValue(value, exact), 60),
    layer === 'role' ? role : layer,
    overrides.map((lost) => `${shorten(showValue(lost.value, lost.exact), 30)} (${lost.layer})`).join(', '),
    set_by && `${set_by.actor}, ${toSeconds(set_by.at)}, changeset ${set_by.changeset}`,
  ]);
  return [
    table(['FIELD', 'VALUE', 'FROM', 'OVERRIDES', 'SET BY'], rows),
    ...(values.some(({ set_by }) => set_by)
      ? []
      : ['\nWho set each value is shown with a token that may read history.']),
    ...(hiera_files.length > 0 ? ['\nHiera files of the role:'] : []),
    ...hiera_files.map((file) => `  ${file}`),
    ...warnings.map((warning) => `\n${printable(formatProblem(warning))}`),
  ].join('\n');
}

export function addLookupCommands(program: Command): void {
  withJsonOption(
    define(
      program,
      'classify <certname>',
      'Print what Puppet gets for a node',
      'encapi classify k8swrk01.main.example.net',
    ),
  )
    .option('--class-params', 'give classes as a map with their parameters')
    .action(async (certname: string, flags: JsonFlag & { classParams?: boolean }) => {
      const { document, fallback, ageSeconds } = await clientFor().classify(certname, flags);
      if (fallback) warn("the node is not seeded; this is the old classifier's answer");
      if (ageSeconds !== undefined) warn(`the server's database has not confirmed this answer for ${ageSeconds} s`);
      print(flags.json ? jsonText(readYaml(document, AS_RUBY)[0] ?? null) : document);
    });

  withJsonOption(
    define(
      program,
      'explain <certname>',
      'Show where each value of a node comes from',
      'encapi explain k8swrk01.main.example.net',
    ),
  ).action(async (certname: string, flags: JsonFlag) =>
    show(flags, await clientFor().explain(certname), explanationText),
  );
}
