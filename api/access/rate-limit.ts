import { LRUCache } from 'lru-cache';

export const RATE_WINDOW_SECONDS = 60;

/** Counts the failures of each client address, for a minute from the first. It keeps a bounded number of addresses. */
export class RateLimit {
  private readonly counts = new LRUCache<string, number>({
    max: 10_000,
    ttl: RATE_WINDOW_SECONDS * 1000,
    noUpdateTTL: true,
  });

  constructor(private readonly allowed: number) {}

  /** Counts one attempt, unless the address is at its limit. It checks and counts in one step, so no burst gets past. */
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
