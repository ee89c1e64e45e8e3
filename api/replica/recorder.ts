import { isMadeUpName } from '../../core/gate/made-up-name.ts';
import { storeLookups } from '../store/lookups.ts';
import { extendPeriod } from '../store/periods.ts';
import type { Db, LookupResult } from '../store/tables.ts';
import type { FactKeeper } from './fact-keeper.ts';
import type { LoadedNode } from './loaded-node.ts';

const PRECISION_SECONDS = 60;
const ROWS_PER_FLUSH = 2000;
/** Anyone can make up names, so those beyond this many between two flushes are dropped. */
const PENDING_UNKNOWN_HOSTS = 1000;

/** Collects who asked, for the audit schema. A lookup only touches memory. */
export class Recorder {
  private readonly pending: Record<LookupResult, Map<string, number>> = {
    known: new Map(),
    unknown: new Map(),
    fallback: new Map(),
    admitted: new Map(),
    failed: new Map(),
  };
  private readonly epoch = Date.now() - (PRECISION_SECONDS + 1) * 1000;

  constructor(
    private readonly db: Db,
    private readonly factKeeper?: FactKeeper,
  ) {}

  known(node: LoadedNode): void {
    const now = Date.now();
    const second = Math.trunc((now - this.epoch) / 1000);
    if (second - node.recordedAt < PRECISION_SECONDS) return;
    node.recordedAt = second;
    this.pending.known.set(node.certname, now);
  }

  /** Any other result than the plain lookup of a node. */
  note(result: Exclude<LookupResult, 'known'>, certname: string): void {
    const pending = this.pending[result];
    if (pending.size < PENDING_UNKNOWN_HOSTS && !isMadeUpName(certname))
      pending.set(certname.toLowerCase(), Date.now());
  }

  /** The next lookup of the node is recorded however soon it comes, since it may show that the failure is over. */
  failed(certname: string, node?: LoadedNode): void {
    this.note('failed', certname);
    if (node) node.recordedAt = 0;
  }

  get backlog(): number {
    return Object.values(this.pending).reduce((sum, pending) => sum + pending.size, this.factKeeper?.backlog ?? 0);
  }

  /** Stores one batch of each kind. What could not be stored stays for the next time. */
  async flush(): Promise<void> {
    for (const result of Object.keys(this.pending) as LookupResult[]) await this.store(result);
    await this.factKeeper?.flush();
    await this.factKeeper?.followAdmissions();
  }

  /** For a plan or a write, which must count every host that a group or the fallback has answered for, by its latest facts. A failure is left to the next `flush`. */
  async flushUnlisted(): Promise<void> {
    for (const result of ['admitted', 'fallback'] as const) await this.store(result).catch(() => undefined);
    await this.factKeeper?.flush().catch(() => undefined);
  }

  private async store(result: LookupResult): Promise<void> {
    const pending = this.pending[result];
    const batch: [string, number][] = [];
    for (const entry of pending) if (batch.push(entry) === ROWS_PER_FLUSH) break;
    if (batch.length === 0) return;
    const isStored = await storeLookups(this.db, result, batch);
    for (const [certname, at] of batch) if (pending.get(certname) === at) pending.delete(certname);
    if (result === 'known' && isStored) await extendPeriod(this.db, 'lookups');
  }
}
