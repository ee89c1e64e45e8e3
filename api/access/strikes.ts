import { LRUCache } from 'lru-cache';

export const STRIKE_WINDOW_SECONDS = 60;

/** Counts failures per client address, for a minute from the first. Memory is bounded whatever the number of clients. */
export class Strikes {
  private readonly allowed: number;
  private readonly counts = new LRUCache<string, number>({
    max: 10_000,
    ttl: STRIKE_WINDOW_SECONDS * 1000,
    noUpdateTTL: true,
  });

  constructor(allowed: number) {
    this.allowed = allowed;
  }

  add(address: string): void {
    this.counts.set(address, (this.counts.get(address) ?? 0) + 1);
  }

  exhausted(address: string): boolean {
    return (this.counts.get(address) ?? 0) >= this.allowed;
  }
}
