import { createHash } from 'node:crypto';
import {
  type Catalog,
  changedExports,
  changesSensitiveValue,
  compareCatalogs,
  countChanges,
  exportsOf,
  secretsIn,
  steadyChanges,
  typeOf,
} from '../../core/gate/catalogs.ts';
import { type Difference, pinOf, WHOLE_HOST } from '../../core/gate/difference.ts';
import { type MarkedSecrets, Secrets, withParts } from '../../core/gate/secrets.ts';
import { type Doubt, unproved } from '../../core/gate/unproved.ts';
import { printable, shorten } from '../../core/text/display.ts';
import { exactJson } from '../../core/values/exact-json.ts';
import type { Compiled, CompileJob, Compilers, EncOutput, Pair } from './compilers.ts';
import type { FactsFinder } from './facts.ts';
import { ServerCompilers } from './server-compilers.ts';

export interface Comparison {
  /** How the catalogs differ, and what they leave unproved. */
  effects: Difference[];
  /** Whether there were two catalogs to compare. */
  isCompared: boolean;
}

export interface Sides {
  /** A new node has no old side. Puppet Servers have one even if its answer is not known. */
  old: EncOutput | 'unknown' | undefined;
  next: EncOutput;
  answersAreSame?: boolean;
}

const LONGEST_PIN = 200;

function pinOfText(text: string | undefined, longest: number): string {
  const isLong = text !== undefined && text.length > longest;
  return pinOf(isLong ? `sha256:${createHash('sha256').update(text).digest('hex').slice(0, 32)}` : text);
}

function notCompared(...effects: Difference[]): Comparison {
  return { effects, isCompared: false };
}

/** A word that a host has among its facts or classes is no secret, even if a decrypted value has it too. */
function secretsOf({ facts }: CompileJob, catalogs: Catalog[], others: MarkedSecrets[] = []): string[] {
  const decrypted = [...catalogs, ...others].flatMap((its) => its.decrypted);
  const classes = catalogs.flatMap(({ resources }) => resources.filter((its) => typeOf(its) === 'Class'));
  const inClear = decrypted.length > 0 ? [exactJson(facts.values), ...classes.map(({ ref }) => ref)].join() : '';
  return [...catalogs.flatMap(secretsIn), ...others.flatMap((its) => its.secrets), ...withParts(decrypted, inClear)];
}

/** Has real Puppet compile a host under two answers, and says how the catalogs differ. */
export class CatalogComparer {
  /** The parameters whose value appears in a sensitive value of some host. */
  readonly sensitiveParameters = new Set<string>();
  /** The parameters that differed on a host that compiled. That compile would have shown whether they are sensitive. */
  readonly examinedParameters = new Set<string>();
  /** The hosts that will store another catalog in PuppetDB. */
  readonly changingHosts = new Set<string>();
  /** For each type of resource, the hosts that will export other resources of it. */
  readonly changingExporters = new Map<string, Set<string>>();
  /** Set if Puppet Servers compile. */
  readonly servers: ServerCompilers | undefined;
  private readonly compiled = new Set<string>();

  constructor(
    private readonly compilers: Compilers,
    readonly facts: FactsFinder,
  ) {
    this.servers = compilers instanceof ServerCompilers ? compilers : undefined;
  }

  get concurrency(): number {
    return this.compilers.concurrency;
  }

  get compiledHosts(): number {
    return this.compiled.size;
  }

  /** No effect means that both compile to the same catalog. Without an old side, it means that the new answer compiles. */
  async compare(certname: string, sides: Sides): Promise<Comparison> {
    const facts = await this.facts.find(certname);
    if ('reason' in facts) return notCompared(unproved(facts));
    const jobs: Pair<CompileJob> = {
      old: { certname, facts, side: 'old', output: sides.old === 'unknown' ? undefined : sides.old },
      new: { certname, facts, side: 'new', output: sides.next },
    };
    const [before, after] = await Promise.all([
      sides.old && this.compilers.compile(jobs.old),
      this.compilers.compile(jobs.new),
    ]);
    if (before?.kind === 'not-compiled') return notCompared(unproved(before.doubt));
    if (after.kind === 'not-compiled') return notCompared(unproved(after.doubt));
    const hasCatalog = before?.kind === 'catalog' || after.kind === 'catalog';
    if (hasCatalog || !before) this.compiled.add(certname);
    if (before?.kind === 'catalog' && after.kind === 'catalog')
      return { effects: await this.effects(jobs, { old: before, new: after }, sides), isCompared: true };

    // A server's error may quote what Hiera gave, and only the side that compiles has a log of that.
    const fromHiera = hasCatalog
      ? await this.servers?.hieraSecrets(after.kind === 'catalog' ? jobs.new : jobs.old)
      : [];
    const marked = secretsOf(
      jobs.new,
      [before, after].flatMap((its) => (its?.kind === 'catalog' ? its.catalog : [])),
      [...[before, after].filter((its) => its?.kind === 'failure'), { secrets: [], decrypted: fromHiera ?? [] }],
    );
    const secrets = this.secrets(marked, jobs, sides, { hasCatalog, isAffected: false });
    const shown = ({ message }: { message: string }): string => printable(shorten(secrets.redact(message), 600));
    if (after.kind === 'catalog') {
      if (before?.kind !== 'failure') return notCompared();
      this.noteChange(certname, exportsOf(after.catalog).map(typeOf));
      return notCompared({
        subject: { kind: 'catalog' },
        cause: 'it fails to compile today, and will compile',
        detail: shown(before),
      });
    }
    if (before?.kind !== 'failure') {
      const cause = before ? 'compiles today, will fail to compile' : 'it will fail to compile';
      return notCompared({ subject: WHOLE_HOST, cause, detail: shown(after) });
    }
    const detail = before.message === after.message ? shown(before) : `${shown(before)}; with encapi: ${shown(after)}`;
    return notCompared(unproved({ reason: this.servers ? 'failsOnServers' : 'failsHere', detail }));
  }

  /** The types of exported resources that the host will collect, or nothing if that cannot be known. */
  async collectedTypes(certname: string, output: EncOutput): Promise<string[] | undefined> {
    const job = await this.newSide(certname, output);
    return job && this.compilers.collectedTypes(job);
  }

  /** False if no host queries PuppetDB. Ask once every host has been compared. */
  mayQueryPuppetDb(): Promise<boolean> {
    return this.compilers.mayQueryPuppetDb();
  }

  /** Whether the host will query PuppetDB, or nothing if that cannot be known. */
  async queriesPuppetDb(certname: string, output: EncOutput): Promise<boolean | undefined> {
    const job = await this.newSide(certname, output);
    return job && this.compilers.queriesPuppetDb(job);
  }

  private async newSide(certname: string, output: EncOutput): Promise<CompileJob | undefined> {
    const facts = await this.facts.find(certname);
    return 'reason' in facts ? undefined : { certname, facts, side: 'new', output };
  }

  private noteChange(certname: string, exportedTypes: string[]): void {
    this.changingHosts.add(certname);
    for (const type of exportedTypes)
      this.changingExporters.set(type, (this.changingExporters.get(type) ?? new Set<string>()).add(certname));
  }

  private async effects(jobs: Pair<CompileJob>, results: Pair<Compiled>, sides: Sides): Promise<Difference[]> {
    const { certname } = jobs.new;
    const compiled = { old: results.old.catalog, new: results.new.catalog };
    const reviewed = (await this.compilers.review?.(jobs, compiled, sides.answersAreSame === true)) ?? {
      ...compiled,
      doubts: [],
    };
    const allDoubts = [...results.old.doubts, ...results.new.doubts, ...reviewed.doubts];
    const doubts = [...new Map(allDoubts.map((doubt): [string, Doubt] => [doubt.reason, doubt])).values()].map(
      unproved,
    );
    const { old, new: next } = reviewed;
    const isAffected =
      changesSensitiveValue(old, next) || allDoubts.some(({ reason }) => reason === 'deferredArgument');
    const secrets = this.secrets(secretsOf(jobs.new, [old, next]), jobs, sides, { hasCatalog: true, isAffected });
    // The old answer is compiled again last, so that whatever the clock changed between the first two changes here too.
    const repeated = countChanges(old, next) > 0 ? await this.compilers.compile(jobs.old) : undefined;
    const again =
      repeated?.kind === 'catalog' ? ([compiled.old, repeated.catalog] satisfies [Catalog, Catalog]) : undefined;
    const changesOf = (from: Catalog, to: Catalog): string => steadyChanges(from, to, again);
    if (!sides.answersAreSame && (await this.compilers.dependsOnFactOrder(jobs, results, changesOf)))
      doubts.push(unproved({ reason: 'orderOfFacts' }));
    if (!repeated) return doubts;
    // A server's catalog does not show every value that was sensitive, so a waiver gets only digests of it.
    const pin = (text: string | undefined): string => pinOfText(text, this.servers ? 0 : LONGEST_PIN);
    const differences = compareCatalogs(old, next, { certname, again, pin, secrets });
    if (differences.some(({ isUnproved }) => !isUnproved)) this.noteChange(certname, changedExports(old, next));
    return [...differences, ...doubts];
  }

  private secrets(
    marked: string[],
    jobs: Pair<CompileJob>,
    { old, next }: Sides,
    { hasCatalog, isAffected }: Record<'hasCatalog' | 'isAffected', boolean>,
  ): Secrets {
    const secrets = new Secrets(
      marked,
      old === 'unknown' ? next.answer : jobs.old.output?.answer,
      next.answer,
      isAffected,
    );
    for (const name of secrets.parameters) this.sensitiveParameters.add(name);
    for (const name of hasCatalog ? secrets.examined : []) this.examinedParameters.add(name);
    return secrets;
  }
}
