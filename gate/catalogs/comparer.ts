import { createHash } from 'node:crypto';
import { statSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { join, resolve } from 'node:path';
import { documentOf, type EncAnswer } from '../../core/classify/enc-answer.ts';
import { areSame, type Catalog, changesSensitiveValue, compareCatalogs, secretsIn } from '../../core/gate/catalogs.ts';
import { ADDED_VARIABLE } from '../../core/gate/compare.ts';
import { type Difference, pinOf, WHOLE_HOST } from '../../core/gate/difference.ts';
import { Secrets } from '../../core/gate/secrets.ts';
import { counted, printable, shorten } from '../../core/text/display.ts';
import type { Variables } from '../../io/variables.ts';
import type { NamedSource } from '../../sources/open.ts';
import type { Source } from '../../sources/source.ts';
import type { ControlRepo } from '../control-repo.ts';
import { type CompileResult, type Facts, WorkerPool } from './workers.ts';

export interface CatalogOptions {
  controlRepo: ControlRepo;
  /** The folder with a file of facts for each host. A host that it lacks gets them from `sources`. */
  factsFolder?: string;
  sources: NamedSource[];
  confdir?: string;
  workers?: number;
  compileAll?: boolean;
  env: Variables;
}

/** An answer, with the text that the ENC printed for it if that is known. */
export interface EncOutput {
  answer: EncAnswer;
  document?: string;
}

export const FAILS_EITHER_WAY = 'it compiles here under neither answer';

const LONGEST_PIN = 200;

function pin(text: string | undefined): string {
  const isLong = text !== undefined && text.length > LONGEST_PIN;
  return pinOf(isLong ? `sha256:${createHash('sha256').update(text).digest('hex').slice(0, 32)}` : text);
}

function notCompared(cause: string, detail: string): Difference[] {
  return [{ subject: { kind: 'no-catalog' }, cause, detail }];
}

function catalogOf(compiled: CompileResult | undefined): Catalog | undefined {
  return compiled?.kind === 'catalog' ? compiled.catalog : undefined;
}

/** Has real Puppet compile a host under two answers, and says how the catalogs differ. */
export class CatalogComparer {
  /** This many hosts at a time keep every worker busy. */
  readonly concurrency: number;
  /** The parameters whose value appears in a sensitive value of some host. */
  readonly sensitiveParameters = new Set<string>();
  /** The parameters that differed on a host that compiled. That compile would have shown whether they are sensitive. */
  readonly examinedParameters = new Set<string>();
  private readonly workers: WorkerPool;
  private readonly compiled = new Set<string>();
  private readonly withoutTrustedFacts = new Set<string>();
  private readonly inGuessedEnvironment = new Set<string>();
  private readonly collecting = new Set<string>();
  private sources: Promise<Source[]> | undefined;

  constructor(private readonly options: CatalogOptions) {
    const { controlRepo, factsFolder, confdir, workers = availableParallelism(), env } = options;
    for (const folder of [factsFolder, confdir]) {
      if (folder !== undefined && !statSync(folder, { throwIfNoEntry: false })?.isDirectory())
        throw new Error(`${folder} is not a folder`);
    }
    const { folder, isOneEnvironment } = controlRepo;
    this.concurrency = 2 * workers;
    this.workers = new WorkerPool({ folder, isOneEnvironment, confdir: confdir && resolve(confdir), workers, env });
  }

  get compiledHosts(): number {
    return this.compiled.size;
  }

  /** No difference means that both compile to the same catalog. Without `old`, it means that the new answer compiles. */
  async compare(certname: string, old: EncOutput | undefined, next: EncOutput): Promise<Difference[]> {
    const leavesChoice = [old ?? next, next].some(({ answer }) => answer.environment === undefined);
    const facts = await this.factsOf(certname, leavesChoice);
    if (!facts) return notCompared('it has no facts, so it was not compiled', `looked in ${this.placesOfFacts()}`);
    const compile = ({ answer, document = documentOf(answer) }: EncOutput): Promise<CompileResult> =>
      this.workers.compile({ certname, document, environment: answer.environment, facts });
    const before = old && (await compile(old));
    const after = await compile(next);
    if (after.kind === 'bad-facts')
      return notCompared('its facts cannot be used, so it was not compiled', printable(after.message));
    if (after.kind === 'catalog') {
      if (!after.hasTrustedFacts) this.withoutTrustedFacts.add(certname);
      if (!after.knowsAgentsChoice && leavesChoice) this.inGuessedEnvironment.add(certname);
      if (after.collects) this.collecting.add(certname);
    }

    const oldCatalog = catalogOf(before);
    const nextCatalog = catalogOf(after);
    const secrets = new Secrets(
      [before, after].flatMap((each) => (each?.kind === 'failure' ? each.secrets : secretsIn(catalogOf(each)))),
      old?.answer,
      next.answer,
      !!oldCatalog && !!nextCatalog && changesSensitiveValue(oldCatalog, nextCatalog),
    );
    for (const name of secrets.parameters) this.sensitiveParameters.add(name);
    for (const name of oldCatalog || nextCatalog ? secrets.examined : []) this.examinedParameters.add(name);
    const safeMessage = ({ message }: { message: string }): string => printable(shorten(secrets.redact(message), 600));
    if (after.kind === 'failure') {
      if (before?.kind === 'failure') return notCompared(FAILS_EITHER_WAY, safeMessage(after));
      this.compiled.add(certname);
      const cause = before ? 'compiles today, will fail to compile' : 'it will fail to compile';
      return [{ subject: WHOLE_HOST, cause, detail: safeMessage(after) }];
    }
    this.compiled.add(certname);
    if (before?.kind === 'failure')
      return notCompared('it fails to compile today, and will compile', safeMessage(before));
    if (!old || !oldCatalog || areSame(oldCatalog, after.catalog)) return [];
    // The old answer is compiled again last, so that whatever the clock changed between the first two changes here too.
    const again = catalogOf(await compile(old));
    return compareCatalogs(oldCatalog, after.catalog, { certname, again, pin, secrets });
  }

  /** Lists what the comparisons so far have assumed. */
  assumptions(): string[] {
    const lacking = this.withoutTrustedFacts.size;
    return [
      this.compiled.size > 0 && "the control repo, and Puppet's settings here, are those of the compilers",
      this.inGuessedEnvironment.size > 0 &&
        `the agent chooses production on ${counted(this.inGuessedEnvironment.size, 'host')} (--puppetdb-url knows its choice)`,
      lacking > 0 &&
        this.options.controlRepo.mentions(/\btrusted\b.{0,12}\b(?:extensions|external)\b/) &&
        `$trusted['extensions'] is empty on ${counted(lacking, 'host')}, whose facts do not have it (PuppetDB's do)`,
    ].filter((item) => item !== false);
  }

  /** Lists what the comparisons so far could not check. */
  unchecked(): string[] {
    const { size } = this.collecting;
    return size > 0 ? [`the exported resources that ${counted(size, 'host collects', 'hosts collect')}`] : [];
  }

  /** Whether to compile a host whose answer only gains encapi's own variables. */
  get checksAddedVariables(): boolean {
    return this.options.compileAll === true || this.options.controlRepo.mentions(ADDED_VARIABLE);
  }

  stop(): void {
    this.workers.stop();
  }

  private placesOfFacts(): string {
    const { factsFolder, sources } = this.options;
    return printable([...(factsFolder ? [factsFolder] : []), ...sources.map(({ title }) => title)].join(' and '));
  }

  private async factsOf(certname: string, needsEnvironment: boolean): Promise<Facts | undefined> {
    const { factsFolder, sources } = this.options;
    const files = factsFolder ? ['json', 'yaml'].map((ending) => join(factsFolder, `${certname}.${ending}`)) : [];
    // Puppet changed the format of its cache, and leaves the older file behind.
    const [newest] = files
      .map((file) => ({ file, time: statSync(file, { throwIfNoEntry: false })?.mtimeMs }))
      .filter(({ time }) => time !== undefined)
      .sort((a, b) => Number(b.time) - Number(a.time));
    if (newest && !needsEnvironment) return { file: resolve(newest.file) };
    this.sources ??= Promise.all(sources.map(({ open }) => open()));
    const stored = await (await this.sources).find(({ facts }) => facts)?.facts?.(certname);
    return newest ? { file: resolve(newest.file), environment: stored?.environment } : stored;
  }
}
