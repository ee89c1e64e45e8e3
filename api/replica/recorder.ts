import { isMadeUpName } from '../../core/gate/made-up-name.ts';
import { compilerNamed, isNoCertname } from '../../core/text/host-names.ts';
import { storeCompilers } from '../store/compilers.ts';
import { type Sighting, storeLookups } from '../store/lookups.ts';
import type { Db, LookupResult } from '../store/tables.ts';
import type { FactKeeper } from './fact-keeper.ts';
import type { LoadedNode } from './loaded-node.ts';

const PRECISION_SECONDS = 60;
const ROWS_PER_FLUSH = 2000;
/** Anyone can make up names, so those beyond this many between two flushes are dropped. */
const PENDING_NAMES = 1000;

/** Who makes a lookup. */
export interface Asker {
  /** A probe, such as the gate's, is not recorded. */
  isProbe: boolean;
  /** The host name that a compiler gives for itself. */
  compiler?: string;
}

/** Collects who asked, for the audit schema. A lookup only touches memory. */
export class Recorder {
  private readonly pending: Record<LookupResult, Map<string, Sighting>> = {
    known: new Map(),
    unknown: new Map(),
    fallback: new Map(),
    admitted: new Map(),
    failed: new Map(),
  };
  /** The compilers that have asked since the last flush, by the host names that they gave. */
  private readonly compilers = new Map<string, string | null>();
  private readonly epoch = Date.now() - (PRECISION_SECONDS + 1) * 1000;

  constructor(
    private readonly db: Db,
    private readonly factKeeper?: FactKeeper,
  ) {}

  known(node: LoadedNode, hostName: string | undefined): void {
    const now = Date.now();
    const second = Math.trunc((now - this.epoch) / 1000);
    const compiler = this.noteCompiler(hostName);
    const isCompiler = compiler !== undefined;
    // An agent's custom fact asks just before the compiler does, and must not hide it.
    if (second - node.recordedAt < PRECISION_SECONDS && (node.isCompilerRecorded || !isCompiler)) return;
    node.recordedAt = second;
    node.isCompilerRecorded = isCompiler;
    this.queue('known', node.certname, compiler);
  }

  /** Any other result than the plain lookup of a node. */
  note(result: Exclude<LookupResult, 'known'>, certname: string, { isProbe, compiler }: Asker): void {
    const isHost = !isMadeUpName(certname) && !isNoCertname(certname);
    if (isProbe || !isHost || this.pending[result].size >= PENDING_NAMES) return;
    this.queue(result, certname.toLowerCase(), this.noteCompiler(compiler));
  }

  /** The next lookup of the node is recorded however soon it comes, since it may show that the failure is over. */
  failed(certname: string, asker: Asker, node?: LoadedNode): void {
    this.note('failed', certname, asker);
    if (node && !asker.isProbe) node.recordedAt = 0;
  }

  get backlog(): number {
    const others = this.compilers.size + (this.factKeeper?.backlog ?? 0);
    return Object.values(this.pending).reduce((sum, pending) => sum + pending.size, others);
  }

  /** Stores one batch of each kind. What could not be stored stays for the next time. */
  async flush(): Promise<void> {
    await this.storeCompilers();
    for (const result of Object.keys(this.pending) as LookupResult[]) await this.store(result);
    await this.factKeeper?.flush();
    await this.factKeeper?.followAdmissions();
  }

  /** For a plan or a write, which must count every host that a group or the fallback has answered for, by its latest facts. A failure is left to the next `flush`. */
  async flushUnlisted(): Promise<void> {
    for (const result of ['admitted', 'fallback'] as const) await this.store(result).catch(() => undefined);
    await this.factKeeper?.flush().catch(() => undefined);
  }

  private noteCompiler(hostName: string | undefined): string | undefined {
    if (hostName === undefined) return undefined;
    let name = this.compilers.get(hostName);
    if (name === undefined) {
      name = compilerNamed(hostName) ?? null;
      if (this.compilers.size < PENDING_NAMES) this.compilers.set(hostName, name);
    }
    return name ?? undefined;
  }

  private queue(result: LookupResult, certname: string, compiler: string | undefined): void {
    const pending = this.pending[result];
    pending.set(certname, { certname, at: Date.now(), compiler: compiler ?? pending.get(certname)?.compiler });
  }

  private async store(result: LookupResult): Promise<void> {
    const pending = this.pending[result];
    const batch: Sighting[] = [];
    for (const sighting of pending.values()) if (batch.push(sighting) === ROWS_PER_FLUSH) break;
    if (batch.length === 0) return;
    await storeLookups(this.db, result, batch);
    for (const sighting of batch) if (pending.get(sighting.certname) === sighting) pending.delete(sighting.certname);
  }

  /** They are stored as asking now, so after a failure they are not kept: a compiler that is in use asks again. */
  private async storeCompilers(): Promise<void> {
    const names = new Set([...this.compilers.values()].filter((name) => name !== null));
    this.compilers.clear();
    if (names.size > 0) await storeCompilers(this.db, [...names]);
  }
}
