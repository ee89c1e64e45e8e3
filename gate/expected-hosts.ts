import type { EncapiClient } from '../client/client.ts';
import type { Classification } from '../core/classify/classification.ts';
import { declaredClassifier } from '../core/classify/declared.ts';
import { messageOf } from '../core/errors/message.ts';
import type { ReportBuilder } from '../core/gate/report.ts';
import type { DesiredSet } from '../core/schemas/stacks.ts';
import { counted, printable } from '../core/text/display.ts';
import type { JsonObject } from '../core/values/json.ts';
import type { Cobbler } from '../sources/cobbler-systems.ts';
import type { RemoteSources } from '../sources/connections.ts';

/** Each is opened by the gate itself, so that one which cannot be read closes it. */
export interface HostSources extends RemoteSources {
  inventory?: () => Promise<DesiredSet>;
}

export interface ExpectedHost {
  /** What the inventory says that it gets. */
  declared?: () => Classification;
  /** Asks Cobbler, if it lists the host. */
  askCobbler?: () => Promise<string>;
  sources: string[];
}

type Listing = [certname: string, facts: Omit<ExpectedHost, 'sources'>][];

export function someOf(names: string[]): string {
  return printable(names.slice(0, 5).join(', ')) + (names.length > 5 ? ', ...' : '');
}

async function fromInventory(desired: DesiredSet, client: EncapiClient): Promise<Listing> {
  const held = (await client.roles.list()).map((role): [string, JsonObject] => [role.name, role.default_params ?? {}]);
  const classify = declaredClassifier(desired, held);
  return desired.nodes.map((node) => [node.certname, { declared: () => classify(node) }]);
}

async function fromCobbler(cobbler: Cobbler, report: ReportBuilder): Promise<Listing> {
  const systems = await cobbler.systems();
  const nameless = systems.filter(({ dnsNames }) => dnsNames.length === 0).map(({ name }) => name);
  if (nameless.length > 0) {
    report.notes.push(
      `not checked, for want of a dns_name: ${counted(nameless.length, 'Cobbler system')} (${someOf(nameless)})`,
    );
  }
  // Lower case sorts last, so of two spellings the one that Puppet asks for wins.
  const dnsNames = systems.flatMap((system) => system.dnsNames).sort();
  const mixedCase = dnsNames.filter((name) => name !== name.toLowerCase());
  if (mixedCase.length > 0) {
    report.notes.push(`Puppet asks in lower case, so Cobbler may be giving nothing today to: ${someOf(mixedCase)}`);
  }
  return dnsNames.map((name) => [name.toLowerCase(), { askCobbler: () => cobbler.answer(name) }]);
}

/** The hosts of all sources together, by certname. */
export async function expectedHosts(
  sources: HostSources,
  client: EncapiClient,
  report: ReportBuilder,
): Promise<Map<string, ExpectedHost>> {
  const { inventory, cobbler, puppetdb } = sources;
  const readers: [string, (() => Promise<Listing>) | undefined][] = [
    ['the inventory', inventory && (async () => fromInventory(await inventory(), client))],
    ['Cobbler', cobbler && (() => fromCobbler(cobbler(), report))],
    [
      'PuppetDB',
      puppetdb && (async () => (await puppetdb().activeNodes()).map(({ certname }) => [certname.toLowerCase(), {}])),
    ],
  ];
  const hosts = new Map<string, ExpectedHost>();
  for (const [name, read] of readers) {
    if (!read) continue;
    try {
      const listing = new Map(await read());
      report.sources.push({ name, hosts: listing.size });
      // An empty source is more likely the wrong one than an estate of nothing.
      if (listing.size === 0) report.problems.push(`${name} lists no hosts`);
      for (const [certname, facts] of listing) {
        const known = hosts.get(certname);
        hosts.set(certname, { ...known, ...facts, sources: [...(known?.sources ?? []), name] });
      }
    } catch (error) {
      report.problems.push(`${name} cannot be read: ${printable(messageOf(error).replaceAll('\n', '; '))}`);
    }
  }
  return hosts;
}
