import { leadWithCause } from '../core/gate/compile-errors.ts';
import { printable } from '../core/text/display.ts';
import { DEFAULT_ENVIRONMENT } from './catalogs/compilers.ts';
import { PuppetIsMissing, type WorkerFailure, type WorkerPool } from './catalogs/workers.ts';
import type { ClassVerdict, ControlRepo } from './control-repo.ts';

/** Says whether a class exists. Puppet's own loader decides where it is installed, and else the search of the files. */
export class ClassFinder {
  private readonly verdicts = new Map<string, Promise<ClassVerdict>>();
  private hasPuppet = true;

  constructor(
    private readonly repo: ControlRepo,
    private readonly workers: WorkerPool,
  ) {}

  async check(environment: string | undefined, className: string): Promise<ClassVerdict> {
    const { repo } = this;
    const searched = repo.searchedFor(environment);
    if (searched === undefined) return repo.check(environment, className);
    const key = `${searched} ${className}`;
    const verdict = this.verdicts.get(key) ?? this.search(searched, className);
    this.verdicts.set(key, verdict);
    const found = await verdict;
    if (found.kind !== 'missing' || repo.canJudge(environment ?? DEFAULT_ENVIRONMENT)) return found;
    return {
      kind: 'unchecked',
      reason: `the checkout stands for ${repo.environmentNames.join(', ')}, where ${found.reason}`,
    };
  }

  private async search(environment: string, className: string): Promise<ClassVerdict> {
    const inFiles = this.repo.check(environment, className);
    const loaded = await this.load(environment, className.toLowerCase());
    if (!loaded) return inFiles;
    if (loaded.kind === 'failure')
      return { kind: 'missing', reason: printable(leadWithCause(loaded.message, this.repo.folders)) };
    if (loaded.isFound) return { kind: 'found' };
    return inFiles.kind === 'found' ? { kind: 'missing', reason: "Puppet's loader does not find it" } : inFiles;
  }

  private async load(
    environment: string,
    name: string,
  ): Promise<{ kind: 'class'; isFound: boolean } | WorkerFailure | undefined> {
    try {
      return this.hasPuppet ? await this.workers.run({ environment, class: name }) : undefined;
    } catch (error) {
      if (!(error instanceof PuppetIsMissing)) throw error;
      this.hasPuppet = false;
      return undefined;
    }
  }
}
