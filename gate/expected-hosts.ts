import type { EncapiClient } from '../client/client.ts';
import type { Classification } from '../core/classify/classification.ts';
import { declaredClassifier } from '../core/classify/declared.ts';
import type { EncAnswer } from '../core/classify/enc-answer.ts';
import { messageOf } from '../core/errors/message.ts';
import type { ReportBuilder } from '../core/gate/report.ts';
import type { DesiredSet } from '../core/schemas/stacks.ts';
import { printable, someOf } from '../core/text/display.ts';
import type { NamedSource } from '../sources/open.ts';

/** Each is opened by the gate itself, so that one which cannot be read closes it. */
export interface HostSources {
  inventory?: () => Promise<DesiredSet>;
  sources: NamedSource[];
}

/** One mention of a host, by the inventory or by a source. */
export interface Listing {
  /** Who lists it, as messages name them. */
  title: string;
  /** What the inventory says that it gets. */
  declared?: () => Classification;
  /** Asks a source that is a classifier what the host gets today. */
  classify?: () => Promise<EncAnswer>;
}

type Listings = [certname: string, listing: Omit<Listing, 'title'>][];

async function fromInventory(desired: DesiredSet, client: EncapiClient): Promise<Listings> {
  const classify = declaredClassifier(desired, await client.roles.list());
  return desired.nodes.map((node) => [node.certname, { declared: () => classify(node) }]);
}

async function fromSource({ title, open }: NamedSource, report: ReportBuilder): Promise<Listings> {
  const { hosts, classify } = await open();
  const { certnames, notes = [] } = await hosts();
  report.notes.push(...notes);
  // Lower case sorts last, so of two spellings the one that Puppet asks for wins.
  const sorted = certnames.toSorted();
  const mixedCase = sorted.filter((name) => name !== name.toLowerCase());
  if (classify && mixedCase.length > 0) {
    report.notes.push(`Puppet asks in lower case, so ${title} may be giving nothing today to: ${someOf(mixedCase)}`);
  }
  return sorted.map((name) => [name.toLowerCase(), { classify: classify && (() => classify(name, 'answer')) }]);
}

/** The hosts of the inventory and of all sources together, by certname. */
export async function expectedHosts(
  { inventory, sources }: HostSources,
  client: EncapiClient,
  report: ReportBuilder,
): Promise<Map<string, Listing[]>> {
  const hosts = new Map<string, Listing[]>();
  const add = async (title: string, read: () => Promise<Listings>): Promise<void> => {
    try {
      const listings = new Map(await read());
      report.sources.push({ name: title, hosts: listings.size });
      // An empty list more likely means a wrong URL or file than a site without hosts.
      if (listings.size === 0) report.problems.push(`${title} lists no hosts`);
      for (const [certname, listing] of listings) {
        hosts.set(certname, [...(hosts.get(certname) ?? []), { title, ...listing }]);
      }
    } catch (error) {
      report.problems.push(`${title} cannot be read: ${printable(messageOf(error).replaceAll('\n', '; '))}`);
    }
  };
  if (inventory) await add('the inventory', async () => fromInventory(await inventory(), client));
  for (const source of sources) await add(source.title, () => fromSource(source, report));
  return hosts;
}
