import pLimit from 'p-limit';
import type { EncapiClient } from '../client/client.ts';
import { messageOf } from '../core/errors/message.ts';
import type { Difference } from '../core/gate/difference.ts';
import type { Finding, Findings } from '../core/gate/findings.ts';
import { forStoring, ReportBuilder } from '../core/gate/report.ts';
import { Waivers } from '../core/gate/waivers.ts';
import type { GateReport, Waiver } from '../core/schemas/gate.ts';
import { counted, printable } from '../core/text/display.ts';
import { matchesAnyHost } from '../core/text/wildcard.ts';
import { forEachHost } from '../io/for-each-host.ts';
import { SOURCE_CONCURRENCY } from '../sources/registry.ts';
import type { CatalogComparer } from './catalogs/comparer.ts';
import { judgeByCatalogs } from './catalogs/judge.ts';
import { Caveats } from './caveats.ts';
import { checksFor } from './checks/index.ts';
import type { ControlRepo } from './control-repo.ts';
import { ExpectedHosts, type HostSources } from './expected-hosts.ts';
import { Inspector } from './host.ts';
import type { NewEnc } from './new-enc.ts';

export interface GateOptions extends HostSources {
  client: EncapiClient;
  newEnc?: NewEnc;
  controlRepo?: ControlRepo;
  catalogs?: CatalogComparer;
  waivers: Waiver[];
  /** Patterns of hosts to leave out. */
  exclude: string[];
  /** How many hosts are looked up at a time. */
  concurrency?: number;
  /** Whether to store the result on the server. */
  store: boolean;
  onProgress?: (done: number, total: number) => void;
}

/** Resolves with whether `work` succeeded. A check that cannot be made closes the gate, and no waiver covers it. */
async function attempt(report: ReportBuilder, name: string, work: () => Promise<unknown>): Promise<boolean> {
  try {
    await work();
    return true;
  } catch (error) {
    report.problems.push(printable(`cannot check ${name}: ${messageOf(error)}`));
    return false;
  }
}

async function runChecks(options: GateOptions, report: ReportBuilder): Promise<void> {
  const { client, newEnc, controlRepo, catalogs, concurrency = SOURCE_CONCURRENCY, onProgress } = options;
  const waivers = new Waivers(options.waivers, new Date().toISOString().slice(0, 10));
  const inspector = new Inspector(client, newEnc);
  const checks = checksFor({ inspector, controlRepo });
  for (const { name, problems } of checks.flatMap(({ beforeHosts }) => beforeHosts ?? [])) {
    if (!(await attempt(report, name, async () => report.problems.push(...(await problems()))))) return;
  }

  const expected = new ExpectedHosts(client, report);
  await expected.gather(options);
  const hosts = [...expected.byCertname].filter(([certname]) => !matchesAnyHost(options.exclude, certname));
  report.coverage.hosts = hosts.length;
  if (hosts.length === 0 && report.problems.length === 0) report.problems.push('there are no hosts to check');

  const caveats = new Caveats(options, expected);
  const asking = pLimit(concurrency);
  // Hosts that wait for a compile must not keep the others from being asked about.
  const loop = { concurrency: concurrency + (catalogs?.concurrency ?? 0), failures: report.problems, onProgress };
  const untried = await forEachHost(hosts, loop, ([certname, listed]) =>
    attempt(report, certname, async () => {
      const host = await asking(() => inspector.inspect(certname, listed, expected.old));
      const found: Difference[][] = [];
      for (const check of checks) found.push((await check.differences?.(host)) ?? []);
      const waive = (difference: Difference): Finding => ({
        ...difference,
        waiver: waivers.covering(certname, difference),
      });
      const findings = found.flat().map(waive);
      report.findings.add(certname, catalogs ? await judgeByCatalogs(host, findings, catalogs, waive) : findings);
      caveats.count(host);
    }),
  ).finally(() => expected.old?.classifier.close());

  for (const name of catalogs?.sensitiveParameters ?? []) report.findings.sensitive.add(name);
  if (hosts.length > 0) caveats.addTo(report, inspector.revisions);
  report.assumed.push(...checks.flatMap((check) => check.assumptions?.() ?? []));
  if (untried > 0) report.notes.push(`gave up with ${counted(untried, 'host')} unchecked`);
  report.notes.push(...checks.flatMap((check) => check.notes?.() ?? []), ...waivers.notes());
}

/** Checks that every expected host will classify as it should, through the route that the compilers use. */
export async function runGate(options: GateOptions): Promise<{ report: GateReport; findings: Findings }> {
  const builder = new ReportBuilder();
  await runChecks(options, builder);
  const report = builder.report();
  if (options.store) {
    // The verdict stands whether or not it can be stored.
    await options.client
      .storeGateResult(forStoring(report))
      .catch((error) => report.notes.push(`the result was not stored: ${messageOf(error)}`));
  }
  return { report, findings: builder.findings };
}
