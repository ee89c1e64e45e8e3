import { LRUCache } from 'lru-cache';

export const RATE_WINDOW_SECONDS = 60;

/** Counts failures per client address, for a minute from the first. Memory is bounded whatever the number of clients. */
export class RateLimit {
  private readonly allowed: number;
  private readonly counts = new LRUCache<string, number>({
    max: 10_000,
    ttl: RATE_WINDOW_SECONDS * 1000,
    noUpdateTTL: true,
  });

  constructor(allowed: number) {
    this.allowed = allowed;
  }

  /** Counts one attempt, unless the address has reached its limit. Checking and counting are one step, so a burst cannot pass the limit. */
  take(address: string): boolean {
    const count = this.counts.get(address) ?? 0;
    if (count < this.allowed) this.counts.set(address, count + 1);
    return count < this.allowed;
  }

  /** Undoes a `take` for an attempt that succeeded. */
  giveBack(address: string): void {
    const count = this.counts.get(address) ?? 0;
    if (count > 1) this.counts.set(address, count - 1);
    else this.counts.delete(address);
  }
}
