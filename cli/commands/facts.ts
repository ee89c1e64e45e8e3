import { type Command, InvalidArgumentError } from 'commander';
import { counted, printable, someOf } from '../../core/text/display.ts';
import { canonicalField, sentFieldProblem } from '../../core/validate/facts.ts';
import type { ImportFlags, ImportResult } from '../import-facts.ts';
import { define, defineRead } from '../options.ts';
import { show } from '../output.ts';
import { concurrencyOption, withServerOptions } from '../source-options.ts';

function factField(text: string, earlier: string[] = []): string[] {
  const problem = sentFieldProblem(text);
  if (problem) throw new InvalidArgumentError(`It ${problem}.`);
  return [...earlier, canonicalField(text)];
}

function resultText({ hosts, paths, without_trusted, undated, problems }: ImportResult): string {
  const untrusted = `No trusted data was imported for ${counted(without_trusted.length, 'host')} (${someOf(without_trusted)}). Only PuppetDB has it.`;
  const kept = `The facts of ${counted(undated.length, 'host')} (${someOf(undated)}) have no timestamp, so they replace no value that has one.`;
  return [
    `Imported the facts of ${counted(hosts, 'host')}: ${printable(paths.join(', '))}`,
    ...(without_trusted.length > 0 ? [untrusted] : []),
    ...(undated.length > 0 ? [kept] : []),
    ...problems.map((problem) => `Left out ${problem}`),
  ].join('\n');
}

export function addFactCommands(program: Command): void {
  const facts = define(program, 'facts', 'Fill the last known facts, which rules on facts read');
  const command = defineRead(
    facts,
    'import',
    'Import the paths that rules read, from PuppetDB or a folder of facts',
    'encapi facts import --puppetdb-url http://localhost:8080 --inventory inventory.yaml',
    'encapi facts import --facts /opt/puppetlabs/server/data/puppetserver/server_data/facts --path facts.os.family',
  )
    .option('--puppetdb-url <url>', 'take the facts and the trusted data of all active nodes')
    .option('--facts <path>', 'a folder of CERTNAME.json or .yaml, or a saved reply of PuppetDB')
    .option('--inventory <path>', 'also import the paths that the groups of this inventory read')
    .option('--path <path>', 'also import this path, such as facts.os.family (repeatable)', factField)
    .addOption(concurrencyOption());
  withServerOptions(command, ['puppetdb']).action(async (flags: ImportFlags) => {
    if ((flags.facts ?? flags.puppetdbUrl) === undefined) command.error('error: give --puppetdb-url or --facts');
    const result = await (await import('../import-facts.ts')).importFacts(flags);
    show(flags, result, resultText);
    if (result.problems.length > 0) process.exitCode = 1;
  });
}
