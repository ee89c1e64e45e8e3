import { LIMITS } from '../core/errors/limits.ts';
import { valuesOfFields } from '../core/gate/read-facts.ts';
import { FACT_SOURCES } from '../core/match/fact-paths.ts';
import { sentFieldsOf } from '../core/match/groups.ts';
import { UNDATED } from '../core/match/known-facts.ts';
import { toGroup } from '../core/model/declarations.ts';
import type { HostFactsView } from '../core/schemas/facts.ts';
import { printable } from '../core/text/display.ts';
import { factSizeProblem } from '../core/validate/facts.ts';
import { certnameProblem } from '../core/validate/names.ts';
import { FactsFinder } from '../gate/catalogs/facts.ts';
import { forEachHost } from '../io/for-each-host.ts';
import { namedServers, type ServerFlags } from '../sources/open.ts';
import { SOURCE_CONCURRENCY } from '../sources/registry.ts';
import { loadInventory } from './load-inventory.ts';
import { clientFor, type JsonFlag } from './options.ts';
import { withBar } from './progress.ts';

// Reads the paths of rules from PuppetDB or from files, and sends just those to the server.

export interface ImportFlags extends ServerFlags, JsonFlag {
  facts?: string;
  inventory?: string;
  path?: string[];
  concurrency?: number;
}

export interface ImportResult {
  hosts: number;
  paths: string[];
  /** The hosts for which the source has no trusted data, so that their paths under `trusted` stay as they were. */
  without_trusted: string[];
  /** The hosts whose facts have no timestamp. */
  undated: string[];
  /** Why some hosts were left out. */
  problems: string[];
}

/** So many hosts with the largest facts fit into one request. */
const HOSTS_PER_REQUEST = Math.floor(LIMITS.bodyBytes / (LIMITS.factBytes + 1024));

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

export async function importFacts(flags: ImportFlags): Promise<ImportResult> {
  const paths = await wantedFields(flags);
  const finder = new FactsFinder(flags.facts, namedServers(flags, process.env));
  const certnames = await finder.certnames();
  if (certnames.length === 0) throw new Error(`there are no facts in ${finder.places()}`);
  const result: ImportResult = { hosts: 0, paths, without_trusted: [], undated: [], problems: [] };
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
    if (!facts.seenAt) result.undated.push(certname);
    return length > 0 && hosts.push({ certname, values, seen_at: facts.seenAt ?? UNDATED });
  };
  const concurrency = flags.concurrency ?? SOURCE_CONCURRENCY;
  await withBar('Reading facts', (onProgress) =>
    forEachHost(certnames, { concurrency, failures: [], onProgress }, read),
  );
  const client = clientFor();
  for (let start = 0; start < hosts.length; start += HOSTS_PER_REQUEST)
    result.hosts += (await client.importFacts(hosts.slice(start, start + HOSTS_PER_REQUEST))).hosts;
  result.without_trusted.sort();
  result.undated.sort();
  result.problems.sort();
  return result;
}
