import { resolve } from 'node:path';
import pLimit from 'p-limit';
import type { EncapiClient } from '../client/client.ts';
import type { EncAnswer } from '../core/classify/enc-answer.ts';
import { messageOf } from '../core/errors/message.ts';
import type { Difference } from '../core/gate/difference.ts';
import type { Finding, Findings } from '../core/gate/findings.ts';
import { ANY_UNKNOWN_HOST } from '../core/gate/made-up-name.ts';
import { forStoring, ReportBuilder } from '../core/gate/report.ts';
import { type Doubt, unproved } from '../core/gate/unproved.ts';
import { Waivers } from '../core/gate/waivers.ts';
import { GATE_ANNOUNCEMENT_SECONDS, type GateReport, type Waiver } from '../core/schemas/gate.ts';
import { printable } from '../core/text/display.ts';
import { matchesAnyHost } from '../core/text/wildcard.ts';
import { withSecretsMasked } from '../core/values/text-secrets.ts';
import { forEachHost } from '../io/for-each-host.ts';
import { SOURCE_CONCURRENCY } from '../sources/registry.ts';
import type { CatalogComparer } from './catalogs/comparer.ts';
import { judgeByCatalogs } from './catalogs/judge.ts';
import { effectsOfExports, effectsOnQueries } from './catalogs/readers.ts';
import type { Check } from './checks/check.ts';
import { failsToday } from './checks/compiles-today.ts';
import { checksFor } from './checks/index.ts';
import type { ClassFinder } from './class-finder.ts';
import { Coverage } from './coverage.ts';
import { type ExpectedHost, ExpectedHosts, type HostSources } from './expected-hosts.ts';
import { Inspector } from './host.ts';
import type { NewEnc } from './new-enc.ts';
import { UnknownHost } from './unknown-host.ts';

export interface GateOptions extends HostSources {
  client: EncapiClient;
  newEnc?: NewEnc;
  classes?: ClassFinder;
  catalogs?: CatalogComparer;
  /** Whether to compile the hosts whose answer stays the same too. */
  compileAll?: boolean;
  waivers: Waiver[];
  /** Patterns of hosts to leave out. */
  exclude: string[];
  /** How many hosts are looked up at a time. */
  concurrency?: number;
  /** Whether there is a token to store the result with. */
  store: boolean;
  onProgress?: (done: number, total: number) => void;
}

type ListedHost = [certname: string, listed: ExpectedHost];

class GateRun {
  readonly report = new ReportBuilder();
  private readonly waivers: Waivers;
  private readonly inspector: Inspector;
  private readonly expected: ExpectedHosts;
  private readonly coverage: Coverage;
  private readonly checks: Check[];
  /** These hold for every host. */
  private readonly doubts: Doubt[] = [];
  /** What encapi answered for each host that has been checked. */
  private readonly digests = new Map<string, string | undefined>();

  constructor(private readonly options: GateOptions) {
    this.waivers = new Waivers(options.waivers, new Date().toISOString().slice(0, 10));
    this.inspector = new Inspector(options.client, options.newEnc);
    this.expected = new ExpectedHosts(options.client, this.report);
    this.coverage = new Coverage(options, this.expected);
    this.checks = checksFor({ ...options, facts: options.catalogs?.facts });
  }

  async run(): Promise<void> {
    const { client, catalogs, sources } = this.options;
    if (sources.length > 0 || catalogs?.servers) await this.expected.readLookups();
    await (catalogs?.servers ? keepingLookupsUnrecorded(client, this.report, () => this.check()) : this.check());
  }

  private async check(): Promise<void> {
    const { options, report, expected, inspector } = this;
    const servers = options.catalogs?.servers;
    const unknownHost = new UnknownHost(inspector, report);
    if (!(await this.attempt('a made-up host', () => unknownHost.checkEncapi()))) return;
    if (!(await this.attempt('the Puppet Servers', () => this.checkServers()))) return;
    try {
      await expected.gather(options, servers !== undefined);
      const hosts = [...expected.byCertname].filter(([certname]) => !matchesAnyHost(options.exclude, certname));
      report.coverage.hosts = hosts.length;
      if (hosts.length === 0) {
        if (report.problems.length === 0) report.problems.push('there are no hosts to check');
        return;
      }
      await this.checkHosts(hosts);
      if (report.problems.length === 0)
        await this.attempt('a made-up host', async () =>
          this.add(ANY_UNKNOWN_HOST, await unknownHost.differences(expected.old, servers)),
        );
      await this.checkReaders(hosts);
      await this.checkSteadiness(hosts);
      this.conclude(unknownHost.today);
    } finally {
      expected.old?.classifier.close();
    }
  }

  /** A gate between two servers proves nothing unless just one of them asks encapi. */
  private async checkServers(): Promise<void> {
    const compilers = this.options.catalogs?.servers;
    if (!compilers) return;
    const { old, new: next } = compilers.servers;
    this.report.coverage.servers = { old: old.url, new: next.url };
    this.report.coverage.old_classifier = { name: 'the old server', location: old.url };
    const runsEncapiEnc = await compilers.runEncapiEnc();
    if (runsEncapiEnc.old) this.doubts.push({ reason: 'sameClassifier', detail: 'the old server runs encapi-enc' });
    if (!runsEncapiEnc.new) this.doubts.push({ reason: 'newServerWithoutEncapi' });
  }

  private async checkHosts(hosts: ListedHost[]): Promise<void> {
    const { catalogs, newEnc, compileAll, concurrency = SOURCE_CONCURRENCY } = this.options;
    const { old } = this.expected;
    if (old && newEnc?.command !== undefined && resolve(newEnc.command) === resolve(old.location))
      this.doubts.push({ reason: 'sameClassifier', detail: 'the old ENC is the same as the new one' });
    const asking = pLimit(concurrency);
    await this.forEach(hosts, async ([certname, listed]) => {
      const host = await asking(() => this.inspector.inspect(certname, listed, old));
      this.digests.set(certname, host.digest);
      if (host.mayBeGone && !host.served && host.today?.kind === 'failure') return this.passOver(certname, host.today);
      if (host.hasOnlyAsked && !host.served) return;
      const found: Difference[] = [];
      for (const check of this.checks) found.push(...(await check.differences(host)));
      const waive = (difference: Difference): Finding => this.waive(certname, difference);
      const findings = [...found, ...this.doubts.map(unproved)].map(waive);
      this.report.findings.add(
        certname,
        catalogs ? await judgeByCatalogs(host, findings, catalogs, waive, compileAll) : findings,
      );
      this.coverage.count(host, findings);
    });
  }

  /** Such a name is most likely a service's, so it leaves the gate open. But the failure may be a passing one. */
  private passOver(certname: string, { title, reason }: { title: string; reason: string }): void {
    const finding = this.waive(certname, failsToday(title, reason));
    if (finding.waiver) this.report.findings.add(certname, [finding]);
    else this.coverage.passedOver.push(certname);
  }

  /** Finds the hosts that read from PuppetDB what the changing hosts store there. */
  private async checkReaders(hosts: ListedHost[]): Promise<void> {
    const { catalogs } = this.options;
    if (!catalogs?.changingHosts.size) return;
    const served = hosts.filter(([certname]) => this.digests.get(certname) !== undefined);
    const addAll = (effectsOn: typeof effectsOfExports): Promise<void> =>
      this.forEach(served, async ([certname, listed]) => {
        const { next } = await this.inspector.inspect(certname, listed);
        if (next?.kind === 'answer') this.add(certname, await effectsOn(certname, next, catalogs));
      });
    if (catalogs.changingExporters.size > 0) await addAll(effectsOfExports);
    await this.attempt('which hosts query PuppetDB', async () => {
      if (await catalogs.mayQueryPuppetDb()) await addAll(effectsOnQueries);
    });
  }

  /** If encapi's records have changed during the run, what was checked early may no longer be what it answers. */
  private async checkSteadiness(hosts: ListedHost[]): Promise<void> {
    const { inspector, digests } = this;
    const checked = hosts.filter(([certname]) => digests.has(certname));
    const recheck = async ([certname]: ListedHost): Promise<void> => {
      const { digest } = await inspector.lookUp(certname);
      if (digest !== digests.get(certname)) this.add(certname, [unproved({ reason: 'changedDuringRun' })]);
    };
    // The first of these lookups shows the revision that encapi has now.
    const [first] = checked.filter(([certname]) => digests.get(certname) !== undefined);
    if (!first || this.report.problems.length > 0) return;
    await this.attempt(first[0], () => inspector.lookUp(first[0]));
    if (inspector.revisions.size > 1) await this.forEach(checked, recheck);
  }

  private conclude(forAnyName: EncAnswer | undefined): void {
    const { report, options, inspector } = this;
    for (const name of options.catalogs?.sensitiveParameters ?? []) report.findings.sensitive.add(name);
    const revision = inspector.revisions.size > 0 ? Math.min(...inspector.revisions) : undefined;
    this.coverage.addTo(report, { revision, forAnyName, waivedNames: this.waivers.wholeHosts() });
    report.notes.push(
      ...(this.expected.old?.classifier.notes() ?? []),
      ...this.checks.flatMap((check) => check.notes?.() ?? []),
      ...(options.catalogs?.servers?.hieraFiles.notes() ?? []),
      ...this.waivers.notes(),
    );
  }

  /** A host for which `work` fails, or is not tried, is not proved. No waiver covers that. */
  private async forEach(hosts: ListedHost[], work: (host: ListedHost) => Promise<void>): Promise<void> {
    const { catalogs, concurrency = SOURCE_CONCURRENCY, onProgress } = this.options;
    const { problems, findings } = this.report;
    const unchecked = (certname: string, detail: string): void =>
      findings.add(certname, [unproved({ reason: 'unchecked', detail: withSecretsMasked(detail) })]);
    // Hosts that wait for a compile must not keep the others from being asked about.
    const loop = { concurrency: concurrency + (catalogs?.concurrency ?? 0), failures: problems, onProgress };
    const untried = await forEachHost(hosts, loop, (host) =>
      this.attempt(
        host[0],
        () => work(host),
        (message) => unchecked(host[0], message),
      ),
    );
    for (const [certname] of untried) unchecked(certname, 'the gate gave up, because too many checks had failed');
  }

  /** Resolves with whether `work` succeeded. A check that cannot be made closes the gate. */
  private async attempt(
    name: string,
    work: () => Promise<unknown>,
    onFailure?: (message: string) => void,
  ): Promise<boolean> {
    try {
      await work();
      return true;
    } catch (error) {
      this.report.problems.push(printable(`cannot check ${name}: ${messageOf(error)}`));
      onFailure?.(printable(messageOf(error)));
      return false;
    }
  }

  private waive(certname: string, difference: Difference): Finding {
    return { ...difference, waiver: this.waivers.covering(certname, difference) };
  }

  private add(certname: string, differences: Difference[]): void {
    this.report.findings.add(
      certname,
      differences.map((difference) => this.waive(certname, difference)),
    );
  }
}

/** A Puppet Server that compiles for the gate asks encapi as it would for an agent. The console must not count that. */
async function keepingLookupsUnrecorded(
  client: EncapiClient,
  { problems }: ReportBuilder,
  work: () => Promise<void>,
): Promise<void> {
  let failure: unknown;
  const announce = (): Promise<unknown> => client.announceGateRun().catch((error) => (failure = error));
  await announce();
  const timer = setInterval(announce, GATE_ANNOUNCEMENT_SECONDS * 1000);
  try {
    if (!failure) await work();
  } finally {
    clearInterval(timer);
  }
  if (failure)
    problems.push(printable(`cannot tell encapi that these compiles are no Puppet runs: ${messageOf(failure)}`));
}

/** Checks that every expected host will classify as it should, through the route that the compilers use. */
export async function runGate(options: GateOptions): Promise<{ report: GateReport; findings: Findings }> {
  const { client, store } = options;
  const gate = new GateRun(options);
  await gate.run();
  const report = gate.report.report();
  // The verdict stands whether or not it can be stored.
  const notStored = (why: string): number =>
    report.notes.push(`the result was not stored, so the console will not know of this run: ${why}`);
  if (store) await client.storeGateResult(forStoring(report)).catch((error) => notStored(messageOf(error)));
  else notStored('there is no write token in ENCAPI_WRITE_TOKEN');
  return { report, findings: gate.report.findings };
}
