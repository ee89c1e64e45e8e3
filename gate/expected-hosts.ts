import { undefinedIfNotFound } from '../client/api-error.ts';
import type { EncapiClient } from '../client/client.ts';
import type { Classification } from '../core/classify/classification.ts';
import { messageOf } from '../core/errors/message.ts';
import { otherCompilers } from '../core/gate/other-compilers.ts';
import type { ReportBuilder } from '../core/gate/report.ts';
import type { DeclaredSet } from '../core/model/declarations.ts';
import { nameOf } from '../core/model/records.ts';
import type { CompilerLookups, OtherCompiler } from '../core/schemas/gate.ts';
import { printable } from '../core/text/display.ts';
import type { NamedSource } from '../sources/open.ts';
import type { OldClassifier, Source } from '../sources/source.ts';
import { declaredHosts } from './declared-hosts.ts';

/** The gate opens each source itself, so that a source which cannot be read closes the gate. */
export interface HostSources {
  inventory?: { location: string; read: () => Promise<DeclaredSet> };
  /** The first source that is a classifier says what hosts get today. */
  sources: NamedSource[];
}

export interface ExpectedHost {
  /** The titles of the sources that list the host. There are none if only encapi has it. */
  listedBy: string[];
  /** The classification that the inventory declares for the host. */
  declared?: () => Classification;
  /** The host's name in a classifier that lists it only with upper-case letters. */
  spelledAs?: string;
  /** Whether the host is seeded as a verbatim node. This is read only if there is an old classifier. */
  verbatim?: boolean;
  /** Set if nothing shows that the host runs Puppet: PuppetDB has expired it, or it only has a certificate. */
  mayBeGone?: 'expired' | 'certificate';
  /** Set if the host is on no list, and is expected because a compiler asked for it and a group admitted it. */
  hasOnlyAsked?: boolean;
}

export interface OldSource {
  title: string;
  location: string;
  classifier: OldClassifier;
}

/** Gathers the hosts of the inventory and of all sources, and finds the old classifier among the sources. */
export class ExpectedHosts {
  readonly byCertname = new Map<string, ExpectedHost>();
  old: OldSource | undefined;
  /** The nodes that encapi has. They are read only if there is an old classifier. */
  seeded = new Set<string>();
  /** Whether a source besides the classifier and the inventory lists hosts, and so can show hosts that both lack. */
  hasIndependentList = false;
  /** Whether such a list has more than certificates, and so shows which of those are of hosts that run Puppet. */
  hasListOfAgents = false;
  /** The compilers that PuppetDB shows to classify without encapi. They are looked for once a compiler has asked encapi. */
  otherCompilers: OtherCompiler[] | undefined;
  asked: CompilerLookups | undefined;
  private readCatalogs: Source['catalogs'];
  private readonly expired: string[] = [];
  private certificates: Set<string> | undefined;

  constructor(
    private readonly client: EncapiClient,
    private readonly report: ReportBuilder,
  ) {}

  /** This comes before the gate has Puppet Servers compile, which keeps lookups from being recorded. */
  readLookups(): Promise<void> {
    return this.read("encapi's record of lookups", async () => {
      this.asked = await this.client.compilerLookups().catch(undefinedIfNotFound);
    });
  }

  /** `hasOldServer` says that a Puppet Server stands for the old classifier. */
  async gather({ inventory, sources }: HostSources, hasOldServer: boolean): Promise<void> {
    if (inventory) await this.read('the inventory', () => this.addInventory(inventory));
    for (const source of sources) await this.read(source.title, () => this.addSource(source));
    // A host that has left the source would otherwise be on no list, and keep its old answer unseen.
    if (this.old || hasOldServer) {
      await this.read("encapi's list of nodes", () => this.addSeeded());
      this.addPossiblyGone();
      this.addAdmitted();
      await this.read("PuppetDB's list of catalogs", () => this.findOtherCompilers());
    }
  }

  private addAdmitted(): void {
    for (const { certname, admitted } of this.asked?.hosts ?? [])
      if (admitted && !this.byCertname.has(certname)) this.host(certname).hasOnlyAsked = true;
  }

  /** A host that encapi does not serve is reported by itself, and may be waived. */
  private async findOtherCompilers(): Promise<void> {
    if (!this.asked?.hosts.length || !this.readCatalogs) return;
    const served = new Set([...this.seeded, ...this.asked.hosts.map(nameOf)]);
    const catalogs = (await this.readCatalogs()).filter(({ certname }) => served.has(certname));
    this.otherCompilers = otherCompilers(catalogs, this.asked);
  }

  /** An expired host can come back as long as its certificate is valid. Only the CA knows whether it is. */
  private addPossiblyGone(): void {
    for (const certname of this.certificates ?? this.expired) {
      const isListed = (this.byCertname.get(certname)?.listedBy.length ?? 0) > (this.certificates ? 1 : 0);
      if (!isListed && !this.seeded.has(certname))
        this.host(certname).mayBeGone = this.certificates ? 'certificate' : 'expired';
    }
  }

  private async read(title: string, work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      this.report.problems.push(`${title} cannot be read: ${printable(messageOf(error).replaceAll('\n', '; '))}`);
    }
  }

  private host(certname: string): ExpectedHost {
    const host = this.byCertname.get(certname) ?? { listedBy: [] };
    this.byCertname.set(certname, host);
    return host;
  }

  private addList(name: string, location: string, certnames: string[]): void {
    const distinct = new Set(certnames.map((certname) => certname.toLowerCase()));
    this.report.sources.push({ name, hosts: distinct.size, location });
    // An empty list more likely means a wrong URL or file than a site without hosts.
    if (distinct.size === 0) this.report.problems.push(`${name} lists no hosts`);
    for (const certname of distinct) this.host(certname).listedBy.push(name);
  }

  private async addInventory({ location, read }: NonNullable<HostSources['inventory']>): Promise<void> {
    const declared = await read();
    const { classify, mismatches } = await declaredHosts(this.client, declared);
    this.report.problems.push(...mismatches.map(printable));
    // An inventory of groups alone lists no hosts.
    if (declared.nodes.length > 0 || !declared.groups?.length)
      this.addList('the inventory', location, declared.nodes.map(nameOf));
    for (const node of declared.nodes) this.host(node.certname).declared = () => classify(node);
  }

  private async addSource({ title, location, open }: NamedSource): Promise<void> {
    const { hosts, expiredHosts, catalogs, classifier } = await open();
    this.readCatalogs ??= catalogs;
    if (hosts) {
      const { certnames, notes = [], areCertificates } = await hosts();
      if (areCertificates) this.certificates = new Set(certnames);
      this.report.notes.push(...notes);
      this.addList(title, location, certnames);
      this.hasIndependentList ||= !classifier;
      this.hasListOfAgents ||= !classifier && !areCertificates;
      const spellings = new Set(classifier ? certnames : []);
      for (const name of spellings)
        if (!spellings.has(name.toLowerCase())) this.host(name.toLowerCase()).spelledAs = name;
    }
    this.expired.push(...((await expiredHosts?.()) ?? []));
    if (!classifier || this.old) return;
    this.old = { title, location, classifier };
    this.report.coverage.old_classifier = { name: title, location };
  }

  private async addSeeded(): Promise<void> {
    const nodes = await this.client.nodes.list().catch(undefinedIfNotFound);
    if (!nodes)
      this.report.unchecked.push('seeded hosts that no source lists, since this server does not list its nodes');
    for (const { certname, verbatim } of nodes ?? []) this.host(certname).verbatim = verbatim;
    this.seeded = new Set(nodes?.map(nameOf));
  }
}
