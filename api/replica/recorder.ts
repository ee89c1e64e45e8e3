import { storeLookups } from '../store/lookups.ts';
import type { Db, LookupResult } from '../store/tables.ts';
import type { LoadedNode } from './loaded-node.ts';

const PRECISION_SECONDS = 60;
const ROWS_PER_FLUSH = 2000;
/** Anyone can make up names, so those beyond this many between two flushes are dropped. */
const PENDING_UNKNOWN_HOSTS = 1000;

/** Collects who asked, for the audit schema. A lookup only touches memory. */
export class Recorder {
  private readonly db: Db;
  private readonly pending: Record<LookupResult, Map<string, number>> = {
    known: new Map(),
    unknown: new Map(),
    fallback: new Map(),
    admitted: new Map(),
  };
  private readonly epoch = Date.now() - (PRECISION_SECONDS + 1) * 1000;

  constructor(db: Db) {
    this.db = db;
  }

  known(node: LoadedNode): void {
    const now = Date.now();
    const second = Math.trunc((now - this.epoch) / 1000);
    if (second - node.recordedAt < PRECISION_SECONDS) return;
    node.recordedAt = second;
    this.pending.known.set(node.certname, now);
  }

  unknown(result: Exclude<LookupResult, 'known'>, certname: string): void {
    const pending = this.pending[result];
    if (pending.size < PENDING_UNKNOWN_HOSTS) pending.set(certname.toLowerCase(), Date.now());
  }

  get backlog(): number {
    return Object.values(this.pending).reduce((sum, pending) => sum + pending.size, 0);
  }

  /** Stores one batch of each kind. What could not be stored stays for the next time. */
  async flush(): Promise<void> {
    for (const [result, pending] of Object.entries(this.pending) as [LookupResult, Map<string, number>][]) {
      const batch: [string, number][] = [];
      for (const entry of pending) if (batch.push(entry) === ROWS_PER_FLUSH) break;
      if (batch.length === 0) continue;
      await storeLookups(this.db, result, batch);
      for (const [certname, at] of batch) if (pending.get(certname) === at) pending.delete(certname);
    }
  }
}
