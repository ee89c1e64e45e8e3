import { documentOf } from '../../core/classify/enc-answer.ts';
import type { Catalog } from '../../core/gate/catalogs.ts';
import { leadWithCause } from '../../core/gate/compile-errors.ts';
import { inEveryOtherOrder } from '../../core/gate/fact-order.ts';
import { trustedData, unknownTrustedKeys } from '../../core/gate/facts.ts';
import { QUERY_FUNCTIONS } from '../../core/gate/server-replies.ts';
import type { Doubt, UnprovedReason } from '../../core/gate/unproved.ts';
import { printable, someOf } from '../../core/text/display.ts';
import { groupBy } from '../../core/values/group-by.ts';
import type { ControlRepo } from '../control-repo.ts';
import {
  type ChangesOf,
  type Compiled,
  type CompileJob,
  type CompileResult,
  type Compilers,
  DEFAULT_ENVIRONMENT,
  environmentOf,
  guessesEnvironment,
  type Pair,
} from './compilers.ts';
import type { PuppetServer } from './puppet-server.ts';
import type { WorkerFailure, WorkerPool } from './workers.ts';

/** What a compile has asked of other hosts. */
interface Reads {
  collects: string[];
  /** The names of the functions that it has called. */
  calls: string[];
}

interface WorkerCatalog {
  kind: 'catalog';
  catalog: Catalog;
  /** What the compile read, and a Puppet Server would have had another value for. */
  unknownReads: [reason: UnprovedReason, name: string][];
  iteratedFacts: unknown[][];
  reads: Reads;
}

/** Compiles with the Puppet that is installed here. */
export class LocalCompilers implements Compilers {
  readonly concurrency: number;

  /** The compiles get the server facts of `server`. */
  constructor(
    private readonly repo: ControlRepo,
    private readonly workers: WorkerPool,
    private readonly server?: PuppetServer,
  ) {
    this.concurrency = 2 * workers.size;
  }

  async compile(job: CompileJob): Promise<CompileResult & { reads?: Reads }> {
    const { certname, facts, output } = job;
    const environment = environmentOf(job);
    if (!output || !this.repo.canJudge(environment)) {
      const detail = `it is in ${printable(environment)}, and the checkout stands for ${this.repo.environmentNames.join(', ')}`;
      return { kind: 'not-compiled', doubt: { reason: 'otherEnvironment', detail } };
    }
    const result = await this.workers.run<WorkerCatalog | WorkerFailure>({
      certname,
      environment,
      document: output.document ?? documentOf(output.answer),
      facts: facts.values,
      hasLostOrder: facts.hasLostOrder ?? false,
      trusted: trustedData(certname, facts),
      unknownTrustedKeys: unknownTrustedKeys(facts),
      serverFacts: await this.server?.serverFacts(job),
    });
    if (result.kind === 'failure') return { ...result, message: leadWithCause(result.message, this.repo.folders) };
    const doubts = Array.from(
      groupBy(result.unknownReads, ([reason]) => reason),
      ([reason, reads]): Doubt => ({ reason, detail: printable(someOf(reads.map(([, name]) => name))) }),
    );
    if (guessesEnvironment(job) && this.repo.mayLeaveChoice) doubts.push({ reason: 'agentsChoice' });
    const iteratedFacts = result.iteratedFacts.map((path) => JSON.stringify(path));
    return { kind: 'catalog', catalog: result.catalog, doubts, iteratedFacts, reads: result.reads };
  }

  /** Compiles both sides in every order of the hashes that either has gone through. */
  async dependsOnFactOrder(jobs: Pair<CompileJob>, results: Pair<Compiled>, changesOf: ChangesOf): Promise<boolean> {
    const paths = new Set([results.old, results.new].flatMap(({ iteratedFacts = [] }) => iteratedFacts));
    if (paths.size === 0) return false;
    const others = inEveryOtherOrder(jobs.new.facts, paths);
    if (!others) return true;
    const doubted = new Set([results.old, results.new].flatMap(({ doubts }) => doubts.map(({ reason }) => reason)));
    const readsNoMore = ({ iteratedFacts = [], doubts }: Compiled): boolean =>
      iteratedFacts.every((path) => paths.has(path)) && doubts.every(({ reason }) => doubted.has(reason));
    const changes = changesOf(results.old.catalog, results.new.catalog);
    for (const facts of others) {
      const [old, next] = await Promise.all([jobs.old, jobs.new].map((job) => this.compile({ ...job, facts })));
      if (old?.kind !== 'catalog' || next?.kind !== 'catalog') return true;
      if (![old, next].every(readsNoMore) || changesOf(old.catalog, next.catalog) !== changes) return true;
    }
    return false;
  }

  async collectedTypes(job: CompileJob): Promise<string[] | undefined> {
    return (await this.sureReads(job))?.collects;
  }

  /** Code that never names such a function needs no compile of the hosts whose answer stays the same. */
  async mayQueryPuppetDb(): Promise<boolean> {
    const [environment = DEFAULT_ENVIRONMENT] = this.repo.environmentNames;
    const job = { environment, search: QUERY_FUNCTIONS, environments: this.repo.environmentNames };
    return (await this.workers.run<{ isFound: boolean }>(job)).isFound;
  }

  async queriesPuppetDb(job: CompileJob): Promise<boolean | undefined> {
    return (await this.sureReads(job))?.calls.some((name) => QUERY_FUNCTIONS.includes(name));
  }

  private async sureReads(job: CompileJob): Promise<Reads | undefined> {
    const result = await this.compile(job);
    return result.kind === 'catalog' && result.doubts.length === 0 ? result.reads : undefined;
  }
}
