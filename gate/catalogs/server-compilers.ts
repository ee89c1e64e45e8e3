import { randomUUID } from 'node:crypto';
import pLimit from 'p-limit';
import { type Catalog, countChanges, exportsOf, withoutNames } from '../../core/gate/catalogs.ts';
import { withoutReceivedValues } from '../../core/gate/compile-errors.ts';
import { disturbedForServers } from '../../core/gate/fact-order.ts';
import { unknownTrustedKeys } from '../../core/gate/facts.ts';
import { madeUpName } from '../../core/gate/made-up-name.ts';
import {
  catalogInReply,
  collectedIn,
  logsInReply,
  resourceWithElidedArgument,
  unclearOwnExports,
} from '../../core/gate/server-replies.ts';
import type { Doubt } from '../../core/gate/unproved.ts';
import { printable } from '../../core/text/display.ts';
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
  type Reviewed,
} from './compilers.ts';
import { HieraFiles } from './hiera-files.ts';
import type { PuppetServer } from './puppet-server.ts';

/** `encapi-enc` refuses a name with this character in its own words, which Puppet repeats in its error. */
const NOT_IN_A_CERTNAME = '!';
const REFUSAL_OF_ENCAPI_ENC = 'encapi-enc: that is not a certname';

/** Has two Puppet Servers compile, one on each classifier. */
export class ServerCompilers implements Compilers {
  readonly hieraFiles = new HieraFiles();
  private readonly oneAtATime = pLimit(1);

  constructor(
    readonly servers: Pair<PuppetServer>,
    readonly concurrency: number,
  ) {}

  /** Whether each server classifies through `encapi-enc`. */
  async runEncapiEnc(): Promise<Pair<boolean>> {
    const runs = async (server: PuppetServer): Promise<boolean> => {
      const result = await server.probe(madeUpName(randomUUID()) + NOT_IN_A_CERTNAME);
      return result.kind === 'failure' && result.message.includes(REFUSAL_OF_ENCAPI_ENC);
    };
    return { old: await runs(this.servers.old), new: await runs(this.servers.new) };
  }

  /** Whether the old server gives classes to a host that nobody has declared. An error in its code shows that too. */
  async classifiesToday(certname: string): Promise<boolean> {
    const result = await this.servers.old.probe(certname);
    if (result.kind === 'failure') return /\(file: |Could not find class /.test(result.message);
    return catalogInReply(result.reply).resources.some(({ ref }) => /^Class\[(?!(?:settings|main)\])/i.test(ref));
  }

  async compile(job: CompileJob): Promise<CompileResult> {
    const result = await this.servers[job.side].compile(job);
    if (result.kind === 'failure')
      return { kind: 'failure', message: withoutReceivedValues(result.message), secrets: [], decrypted: [] };
    const catalog = catalogInReply(result.reply);
    const doubts: Doubt[] = [];
    if (unknownTrustedKeys(job.facts).includes('extensions')) doubts.push({ reason: 'noTrustedData' });
    if (guessesEnvironment(job) && !(await this.enforcesEnvironment(job, catalog)))
      doubts.push({ reason: 'agentsChoice' });
    const elided = resourceWithElidedArgument(catalog);
    if (elided) doubts.push({ reason: 'deferredArgument', detail: printable(elided.ref) });
    return { kind: 'catalog', catalog, doubts };
  }

  /** An answer that the gate does not have names an environment if an agent that asks for another one still gets it. */
  private async enforcesEnvironment(job: CompileJob, { environment }: Catalog): Promise<boolean> {
    if (job.output) return false;
    if (environment === DEFAULT_ENVIRONMENT) return false;
    if (environment !== environmentOf(job)) return true;
    const facts = { ...job.facts, environment: DEFAULT_ENVIRONMENT };
    const result = await this.servers[job.side].compile({ ...job, facts });
    return result.kind === 'reply' && catalogInReply(result.reply).environment === environment;
  }

  async collectedTypes(job: CompileJob): Promise<string[] | undefined> {
    return (await this.compilesAsForAgent(job)) ? [...collectedIn(await this.debugLogs(job)).keys()] : undefined;
  }

  async mayQueryPuppetDb(): Promise<boolean> {
    return (await this.servers.new.queryCount()) !== 0;
  }

  /** A server counts the queries of all its compiles together, so the hosts take turns. */
  queriesPuppetDb(job: CompileJob): Promise<boolean | undefined> {
    return this.oneAtATime(async () => {
      const before = await this.servers.new.queryCount();
      if (before === undefined || !(await this.compilesAsForAgent(job))) return undefined;
      return (await this.servers.new.queryCount()) !== before;
    });
  }

  private async compilesAsForAgent(job: CompileJob): Promise<boolean> {
    const result = await this.compile(job);
    return result.kind === 'catalog' && result.doubts.every(({ reason }) => reason === 'deferredArgument');
  }

  /** A server does not tell what a compile reads, so this looks for any effect of other facts on either side. */
  async dependsOnFactOrder(jobs: Pair<CompileJob>, results: Pair<Compiled>, changesOf: ChangesOf): Promise<boolean> {
    const facts = disturbedForServers(jobs.new.facts);
    if (!facts) return false;
    const changes = async (side: 'old' | 'new'): Promise<boolean> => {
      const result = await this.servers[side].compile({ ...jobs[side], facts });
      return result.kind === 'failure' || changesOf(results[side].catalog, catalogInReply(result.reply)) !== '';
    };
    return (await Promise.all([changes('old'), changes('new')])).includes(true);
  }

  /** The secrets that Hiera gives to a host that has just compiled. */
  async hieraSecrets(job: CompileJob): Promise<string[]> {
    return this.hieraFiles.secretsIn(await this.debugLogs(job));
  }

  /** The servers' debug logs show what the catalogs leave out: collections of the host's own exports, and Hiera's secrets. */
  async review(jobs: Pair<CompileJob>, catalogs: Pair<Catalog>, answersAreSame: boolean): Promise<Reviewed> {
    const reviewed = await this.withoutServerNames(jobs, catalogs);
    const needsLogs =
      countChanges(reviewed.old, reviewed.new) > 0 || (!answersAreSame && exportsOf(catalogs.new).length > 0);
    if (!needsLogs) return reviewed;
    const [oldLogs, newLogs] = await Promise.all([this.debugLogs(jobs.old), this.debugLogs(jobs.new)]);
    const unclear = unclearOwnExports(catalogs.new, oldLogs, newLogs);
    if (unclear.length > 0) reviewed.doubts.push({ reason: 'ownExports', detail: printable(unclear.join(', ')) });
    const decrypted = this.hieraFiles.secretsIn([...oldLogs, ...newLogs]);
    return { ...reviewed, new: { ...reviewed.new, decrypted } };
  }

  private async debugLogs(job: CompileJob): Promise<string[]> {
    const server = this.servers[job.side];
    const result = await server.compile(job, 'debug');
    if (result.kind === 'failure') throw new Error(`${server.url} compiled it once, and failed to the next time`);
    return logsInReply(result.reply);
  }

  /** Servers on two hosts give `$servername` two values. All the changes that come from this are one cause. */
  private async withoutServerNames(jobs: Pair<CompileJob>, catalogs: Pair<Catalog>): Promise<Reviewed> {
    const changes = countChanges(catalogs.old, catalogs.new);
    if (changes === 0) return { ...catalogs, doubts: [] };
    const [old, next] = await Promise.all([
      this.servers.old.serverFacts(jobs.old),
      this.servers.new.serverFacts(jobs.new),
    ]);
    let masked = catalogs;
    for (const fact of ['servername', 'serverip', 'serverip6']) {
      const names = [old?.[fact], next?.[fact]].filter((name) => name !== undefined);
      if (new Set(names).size < 2) continue;
      const placeholder = `<${fact}>`;
      masked = { old: withoutNames(masked.old, names, placeholder), new: withoutNames(masked.new, names, placeholder) };
    }
    const isExplained = countChanges(masked.old, masked.new) < changes;
    const detail = printable(`${old?.servername} and ${next?.servername}`);
    return isExplained ? { ...masked, doubts: [{ reason: 'serverNames', detail }] } : { ...catalogs, doubts: [] };
  }
}
