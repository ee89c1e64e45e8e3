import type { EncAnswer } from '../../core/classify/enc-answer.ts';
import type { Catalog } from '../../core/gate/catalogs.ts';
import type { FactPath } from '../../core/gate/fact-order.ts';
import type { HostFacts } from '../../core/gate/facts.ts';
import type { MarkedSecrets } from '../../core/gate/secrets.ts';
import type { Doubt } from '../../core/gate/unproved.ts';

// What compiles a host's catalog under today's classifier and under encapi: Puppet here, or two Puppet Servers.

/** An agent that has no other choice asks for this environment. */
export const DEFAULT_ENVIRONMENT = 'production';

export const COMPILE_TIMEOUT_MS = 300_000;

/** An answer, with the text that the ENC printed for it if that is known. */
export interface EncOutput {
  answer: EncAnswer;
  document?: string;
}

export interface CompileJob {
  certname: string;
  facts: HostFacts;
  side: 'old' | 'new';
  /** Only a Puppet Server can do without it, since it asks its own classifier. */
  output: EncOutput | undefined;
}

export interface Compiled {
  kind: 'catalog';
  catalog: Catalog;
  /** Why the agent might get another catalog than this one. */
  doubts: Doubt[];
  /** The hashes of unknown order that a local compile has gone through. */
  iteratedFacts?: FactPath[];
}

export type CompileResult =
  Compiled | ({ kind: 'failure'; message: string } & MarkedSecrets) | { kind: 'not-compiled'; doubt: Doubt };

export interface Pair<Item> {
  old: Item;
  new: Item;
}

/** Two catalogs as they are to be compared, and what that comparison would still miss. */
export interface Reviewed extends Pair<Catalog> {
  doubts: Doubt[];
}

/** The changes between two catalogs as text, without those that chance and time explain. */
export type ChangesOf = (old: Catalog, next: Catalog) => string;

/** Each method rejects if Puppet cannot be run or reached. */
export interface Compilers {
  /** This many hosts at a time keep them busy. */
  readonly concurrency: number;
  compile(job: CompileJob): Promise<CompileResult>;
  /** The types of exported resources that the host collects, or nothing if that cannot be known. */
  collectedTypes(job: CompileJob): Promise<string[] | undefined>;
  /** False if no host of the estate queries PuppetDB. Ask once every host has been compared. */
  mayQueryPuppetDb(): Promise<boolean>;
  /** Whether the host's code queries PuppetDB, or nothing if that cannot be known. */
  queriesPuppetDb(job: CompileJob): Promise<boolean | undefined>;
  /** Whether the agent's own order of the keys in its facts may give other changes than those between `results`. */
  dependsOnFactOrder(jobs: Pair<CompileJob>, results: Pair<Compiled>, changesOf: ChangesOf): Promise<boolean>;
  /** Runs once both sides of a host have compiled. */
  review?(jobs: Pair<CompileJob>, catalogs: Pair<Catalog>, answersAreSame: boolean): Promise<Reviewed>;
}

/** The environment of the catalog, as far as the gate can tell before the compile. */
export function environmentOf({ output, facts }: Pick<CompileJob, 'output' | 'facts'>): string {
  return output?.answer.environment ?? facts.environment ?? facts.lastEnvironment ?? DEFAULT_ENVIRONMENT;
}

export function guessesEnvironment({ output, facts }: CompileJob): boolean {
  return (
    (output?.answer.environment ?? facts.environment) === undefined && facts.lastEnvironment !== DEFAULT_ENVIRONMENT
  );
}
