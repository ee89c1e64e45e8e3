import { type Command, InvalidArgumentError } from 'commander';
import { LIMITS } from '../../core/errors/limits.ts';
import { valuesOfFields } from '../../core/gate/read-facts.ts';
import { FACT_SOURCES } from '../../core/match/fact-paths.ts';
import { sentFieldsOf } from '../../core/match/groups.ts';
import { toGroup } from '../../core/model/declarations.ts';
import type { HostFactsView } from '../../core/schemas/facts.ts';
import { counted, printable, someOf } from '../../core/text/display.ts';
import { canonicalField, factSizeProblem, sentFieldProblem } from '../../core/validate/facts.ts';
import { certnameProblem } from '../../core/validate/names.ts';
import { forEachHost } from '../../io/for-each-host.ts';
import { namedServers, type ServerFlags } from '../../sources/open.ts';
import { SOURCE_CONCURRENCY } from '../../sources/registry.ts';
import { loadInventory } from '../load-inventory.ts';
import { clientFor, define, defineRead, type JsonFlag } from '../options.ts';
import { show } from '../output.ts';
import { withBar } from '../progress.ts';
import { concurrencyOption, withServerOptions } from '../source-options.ts';

interface ImportFlags extends ServerFlags, JsonFlag {
  facts?: string;
  inventory?: string;
  path?: string[];
  concurrency?: number;
}

interface ImportResult {
  hosts: number;
  paths: string[];
  /** The hosts for which the source has no trusted data, so that their paths under `trusted` stay as they were. */
  without_trusted: string[];
  /** Why some hosts were left out. */
  problems: string[];
}

/** So many hosts with the largest facts fit into one request. */
const HOSTS_PER_REQUEST = Math.floor(LIMITS.bodyBytes / (LIMITS.factBytes + 1024));

function factField(text: string, earlier: string[] = []): string[] {
  const problem = sentFieldProblem(text);
  if (problem) throw new InvalidArgumentError(`It ${problem}.`);
  return [...earlier, canonicalField(text)];
}

async function wantedFields({ inventory, path = [] }: ImportFlags): Promise<string[]> {
  const declared = inventory === undefined ? [] : ((await loadInventory(inventory)).declared.groups ?? []);
  const stored = await clientFor().factPaths();
  const fields = new Set([
    ...FACT_SOURCES.flatMap((source) => Object.keys(stored[source]).map((its) => `${source}.${its}`)),
    ...declared.flatMap((group) => sentFieldsOf(toGroup(group))),
    ...path,
  ]);
  if (fields.size === 0)
    throw new Error('no rule reads a fact yet; name the new rules with --inventory, or their paths with --path');
  return [...fields].sort();
}

async function importFacts(flags: ImportFlags): Promise<ImportResult> {
  const { FactsFinder } = await import('../../gate/catalogs/facts.ts');
  const paths = await wantedFields(flags);
  const finder = new FactsFinder(flags.facts, namedServers(flags, process.env));
  const certnames = await finder.certnames();
  if (certnames.length === 0) throw new Error(`there are no facts in ${finder.places()}`);
  const result: ImportResult = { hosts: 0, paths, without_trusted: [], problems: [] };
  const hosts: HostFactsView[] = [];
  const read = async (certname: string): Promise<unknown> => {
    const leaveOut = (why: string | undefined): number => result.problems.push(printable(`${certname}: ${why}`));
    const facts = await finder.find(certname);
    if ('reason' in facts) return leaveOut(facts.reason === 'noFacts' ? 'it has no facts' : facts.detail);
    const values = valuesOfFields(facts, paths);
    const problem = certnameProblem(certname) ?? factSizeProblem(values);
    if (problem) return leaveOut(problem);
    const { length } = Object.keys(values);
    if (length < paths.length) result.without_trusted.push(certname);
    return length > 0 && hosts.push({ certname, values, seen_at: facts.seenAt });
  };
  const concurrency = flags.concurrency ?? SOURCE_CONCURRENCY;
  await withBar('Reading facts', (onProgress) =>
    forEachHost(certnames, { concurrency, failures: [], onProgress }, read),
  );
  const client = clientFor();
  for (let start = 0; start < hosts.length; start += HOSTS_PER_REQUEST)
    result.hosts += (await client.importFacts(hosts.slice(start, start + HOSTS_PER_REQUEST))).hosts;
  result.without_trusted.sort();
  result.problems.sort();
  return result;
}

function resultText({ hosts, paths, without_trusted, problems }: ImportResult): string {
  const untrusted = `No trusted data was imported for ${counted(without_trusted.length, 'host')} (${someOf(without_trusted)}). Only PuppetDB has it.`;
  return [
    `Imported the facts of ${counted(hosts, 'host')}: ${printable(paths.join(', '))}`,
    ...(without_trusted.length > 0 ? [untrusted] : []),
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
    const result = await importFacts(flags);
    show(flags, result, resultText);
    if (result.problems.length > 0) process.exitCode = 1;
  });
}
