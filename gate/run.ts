import { messageOf } from '../core/errors/message.ts';
import type { Difference } from '../core/gate/compare.ts';
import { abridged, ReportBuilder } from '../core/gate/report.ts';
import { Waivers } from '../core/gate/waivers.ts';
import type { GateReport, Waiver } from '../core/schemas/gate.ts';
import { counted, printable } from '../core/text/display.ts';
import { forEachHost } from '../io/for-each-host.ts';
import { SOURCE_CONCURRENCY } from '../sources/registry.ts';
import type { CheckOptions } from './checks/check.ts';
import { CHECKS } from './checks/index.ts';
import { expectedHosts, type HostSources } from './expected-hosts.ts';
import { inspectHost } from './host.ts';

export interface GateOptions extends HostSources, CheckOptions {
  waivers: Waiver[];
  /** Hosts checked at a time. */
  concurrency?: number;
  /** Whether to store the result on the server. */
  store: boolean;
  onProgress?: (done: number, total: number) => void;
}

/** Resolves with whether `work` ended. A check that cannot be made closes the gate, and no waiver covers it. */
async function attempt(report: ReportBuilder, name: string, work: () => Promise<unknown>): Promise<boolean> {
  try {
    await work();
    return true;
  } catch (error) {
    report.problems.push(printable(`cannot check ${name}: ${messageOf(error)}`));
    return false;
  }
}

async function runChecks(options: GateOptions): Promise<GateReport> {
  const { client, concurrency = SOURCE_CONCURRENCY, onProgress } = options;
  const report = new ReportBuilder(new Waivers(options.waivers, new Date().toISOString().slice(0, 10)));
  const checks = CHECKS.map((create) => create(options));
  for (const { name, problems } of checks.flatMap(({ beforeHosts }) => beforeHosts ?? [])) {
    if (!(await attempt(report, name, async () => report.problems.push(...(await problems())))))
      return report.report(0);
  }

  const hosts = await expectedHosts(options, client, report);
  if (hosts.size === 0 && report.problems.length === 0) report.problems.push('there are no hosts to check');
  const loop = { concurrency, failures: report.problems, onProgress };
  const untried = await forEachHost([...hosts], loop, ([certname, listings]) =>
    attempt(report, certname, async () => {
      const host = await inspectHost(client, certname, listings);
      const found: Difference[][] = [];
      for (const check of checks) found.push((await check.differences?.(host)) ?? []);
      report.add(certname, found.flat());
    }),
  );

  if (untried > 0) report.notes.push(`gave up with ${counted(untried, 'host')} unchecked`);
  report.notes.push(...checks.flatMap((check) => check.notes?.() ?? []));
  return report.report(hosts.size);
}

/** Checks that every expected host will classify as it should, through the route that the compilers use. */
export async function runGate(options: GateOptions): Promise<GateReport> {
  const report = await runChecks(options);
  if (options.store) {
    // The verdict stands whether or not it can be stored.
    await options.client
      .storeGateResult(abridged(report))
      .catch((error) => report.notes.push(`the result was not stored: ${messageOf(error)}`));
  }
  return report;
}
