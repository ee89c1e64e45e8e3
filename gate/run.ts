import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { ApiError } from '../client/api-error.ts';
import type { EncapiClient } from '../client/client.ts';
import {
  type Classification,
  classNames,
  finalParameters,
  imposedEnvironment,
} from '../core/classify/classification.ts';
import { type EncAnswer, readForComparison, toClassification } from '../core/classify/enc-answer.ts';
import { messageOf } from '../core/errors/message.ts';
import { brokenToday, compareAnswers, type Difference } from '../core/gate/compare.ts';
import { abridged, ReportBuilder } from '../core/gate/report.ts';
import { Waivers } from '../core/gate/waivers.ts';
import { TESTING } from '../core/model/placement.ts';
import type { GateReport, Waiver } from '../core/schemas/gate.ts';
import { counted, printable } from '../core/text/display.ts';
import { certnameProblem } from '../core/validate/names.ts';
import { isEmpty } from '../core/values/json.ts';
import { readAsPsych, readAsPyYaml } from '../core/values/yaml-scalars.ts';
import { COBBLER_CONCURRENCY } from '../sources/cobbler-systems.ts';
import type { ControlRepo } from './control-repo.ts';
import { type Executables, runEnc } from './enc-executable.ts';
import { type ExpectedHost, expectedHosts, type HostSources, someOf } from './expected-hosts.ts';

export interface GateOptions extends HostSources {
  client: EncapiClient;
  executables?: Executables;
  controlRepo?: ControlRepo;
  waivers: Waiver[];
  /** Hosts checked at a time. */
  concurrency?: number;
  /** Whether to store the result on the server. */
  store: boolean;
  onProgress?: (done: number, total: number) => void;
}

/** After this many hosts could not be checked, something is down, and the rest would only time out. */
const GIVE_UP_AFTER = 20;

function inFinalForm(classification: Classification): EncAnswer {
  return {
    ...classification,
    environment: imposedEnvironment(classification.environment),
    parameters: finalParameters(classification),
  };
}

class Gate {
  private readonly options: GateOptions;
  private readonly report: ReportBuilder;
  private readonly uncheckedClasses = new Set<string>();
  private readonly withClassParameters: string[] = [];

  constructor(options: GateOptions) {
    this.options = options;
    this.report = new ReportBuilder(new Waivers(options.waivers, new Date().toISOString().slice(0, 10)));
  }

  async run(): Promise<GateReport> {
    const { client, concurrency = COBBLER_CONCURRENCY, onProgress } = this.options;
    const { report } = this;
    if (!(await this.attempt('a made-up host', () => this.checkMadeUpHost()))) return report.report(0);
    const hosts = await expectedHosts(this.options, client, report);
    if (hosts.size === 0 && report.problems.length === 0) report.problems.push('there are no hosts to check');
    let done = 0;
    await pLimit(concurrency).map(hosts, async ([certname, expected]) => {
      if (report.problems.length >= GIVE_UP_AFTER) return;
      await this.attempt(certname, async () => report.add(certname, await this.checkHost(certname, expected)));
      onProgress?.(++done, hosts.size);
    });
    if (done < hosts.size) report.notes.push(`gave up with ${counted(hosts.size - done, 'host')} unchecked`);
    if (this.uncheckedClasses.size > 0) {
      report.notes.push(`classes not checked against the control repo: ${someOf([...this.uncheckedClasses].sort())}`);
    }
    if (this.withClassParameters.length > 0) {
      const names = someOf(this.withClassParameters.sort());
      report.notes.push(`class parameters reach Puppet only with ENCAPI_CLASS_PARAMS=true on the compilers: ${names}`);
    }
    return report.report(hosts.size);
  }

  /** A check that cannot be made closes the gate, and no waiver covers it. */
  private async attempt(subject: string, check: () => Promise<void>): Promise<boolean> {
    try {
      await check();
      return true;
    } catch (error) {
      this.report.problems.push(printable(`cannot check ${subject}: ${messageOf(error)}`));
      return false;
    }
  }

  private async checkMadeUpHost(): Promise<void> {
    const certname = `encapi-gate-${randomUUID()}.invalid`;
    const { executables } = this.options;
    if (await this.lookUp(certname)) this.report.problems.push('a made-up host gets a classification, not a 404');
    if (executables && (await runEnc(executables, 'new', certname)).kind === 'answer') {
      this.report.problems.push('the new ENC classifies a made-up host, where it should fail');
    }
  }

  private async lookUp(certname: string): Promise<EncAnswer | 'fallback' | undefined> {
    try {
      const { document, fallback, ageSeconds } = await this.options.client.classify(certname, { classParams: true });
      if (ageSeconds !== undefined)
        throw new Error(`encapi's database has not confirmed the answer for ${ageSeconds} s`);
      return fallback ? 'fallback' : readForComparison(document, readAsPsych);
    } catch (error) {
      if (error instanceof ApiError && error.status === 404) return undefined;
      throw error;
    }
  }

  private async checkHost(certname: string, { declared, askCobbler, sources }: ExpectedHost): Promise<Difference[]> {
    const nameProblem = certnameProblem(certname);
    const actual = await this.lookUp(certname);
    const today = askCobbler && readForComparison(await askCobbler(), readAsPyYaml);
    const differences = today ? brokenToday(today, 'Cobbler') : [];
    const hopeless = differences.some(({ parameter }) => parameter === undefined);
    if (typeof actual !== 'object') {
      const why = actual ? 'only the fallback answers for it' : (nameProblem ?? 'encapi answers 404');
      return hopeless
        ? differences
        : [...differences, { cause: 'not seeded', detail: `known to ${sources.join(' and ')}, but ${why}` }];
    }
    if (actual.classes.length === 0)
      differences.push({ cause: 'encapi gives no class', detail: 'Puppet would compile an empty catalog' });
    if (actual.classes.some(([, params]) => !isEmpty(params))) this.withClassParameters.push(certname);
    if (declared) differences.push(...compareAnswers(inFinalForm(declared()), actual, ['the inventory', 'encapi']));
    if (today && !hopeless)
      differences.push(...compareAnswers(inFinalForm(toClassification(today)), actual, ['Cobbler', 'encapi']));
    // A name that starts with a hyphen would be an option to the executables.
    const fromExecutables = hopeless || certname.startsWith('-') ? [] : await this.compareExecutables(certname);
    return [...differences, ...fromExecutables, ...this.missingClasses(actual)];
  }

  private async compareExecutables(certname: string): Promise<Difference[]> {
    const { executables } = this.options;
    if (!executables) return [];
    const [before, after] = [await runEnc(executables, 'old', certname), await runEnc(executables, 'new', certname)];
    if (after.kind === 'failure') return [{ cause: 'the new ENC fails', detail: after.reason }];
    if (before.kind === 'failure') return [{ cause: 'the old ENC fails', detail: before.reason, brokenToday: true }];
    if (before.answer.classes.length === 0) return brokenToday(before.answer, 'the old ENC');
    return compareAnswers(before.answer, after.answer, ['the old ENC', 'the new ENC']);
  }

  private missingClasses(answer: EncAnswer): Difference[] {
    return classNames(answer).flatMap((name) => {
      const verdict = this.options.controlRepo?.check(answer.environment ?? TESTING, name);
      if (verdict?.kind === 'unchecked') this.uncheckedClasses.add(name);
      return verdict?.kind === 'missing'
        ? [{ cause: `class \`${name}\` is not in the control repo`, detail: verdict.reason }]
        : [];
    });
  }
}

/** Checks that every expected host will classify as it should, through the route that the compilers use. */
export async function runGate(options: GateOptions): Promise<GateReport> {
  const report = await new Gate(options).run();
  if (options.store) {
    // The verdict stands whether or not it can be filed.
    await options.client
      .storeGateResult(abridged(report))
      .catch((error) => report.notes.push(`the result was not stored: ${messageOf(error)}`));
  }
  return report;
}
