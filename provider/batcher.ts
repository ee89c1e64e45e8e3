import { ApiError } from '../client/api-error.ts';

interface Waiting<Item, Result> {
  item: Item;
  key: string | undefined;
  resolve: (result: Result) => void;
  reject: (error: unknown) => void;
}

const MOST_ITEMS = 50;
/** A batch waits this long at most to become as large as the last one. */
const GATHER_MS = 20;

/**
 * tofu works on ten resources at a time. This sends one request at a time, with all the items of one key that have gathered.
 * An item without a key goes alone.
 */
export class Batcher<Item, Result> {
  private waiting: Waiting<Item, Result>[] = [];
  private isSending = false;
  /** How many items tofu had under way at the end of the last request. */
  private expected = 0;
  private timer?: NodeJS.Timeout;

  constructor(private readonly send: (items: [Item, ...Item[]]) => Promise<Result[]>) {}

  add(item: Item, key?: string): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ item, key, resolve, reject });
      this.schedule();
    });
  }

  private schedule(): void {
    if (this.isSending || this.waiting.length === 0) return;
    if (this.waiting.length >= this.expected || this.waiting[0]?.key === undefined) void this.sendNext();
    else this.timer ??= setTimeout(() => this.sendNext(), GATHER_MS);
  }

  private async sendNext(): Promise<void> {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.isSending = true;
    const key = this.waiting[0]?.key;
    const batch = this.waiting.filter((other) => other.key === key).slice(0, key === undefined ? 1 : MOST_ITEMS);
    this.waiting = this.waiting.filter((other) => !batch.includes(other));
    await this.sendBatch(batch);
    this.expected = batch.length + this.waiting.length;
    this.isSending = false;
    this.schedule();
  }

  private async sendBatch(batch: Waiting<Item, Result>[]): Promise<void> {
    try {
      const results = await this.send(batch.map(({ item }) => item) as [Item]);
      for (const [index, { resolve }] of batch.entries()) resolve(results[index] as Result);
    } catch (error) {
      // A refusal has written nothing, and may be about one item only.
      const isRefusal = error instanceof ApiError && error.status < 500;
      if (isRefusal && batch.length > 1) for (const one of batch) await this.sendBatch([one]);
      else for (const { reject } of batch) reject(error);
    }
  }
}
