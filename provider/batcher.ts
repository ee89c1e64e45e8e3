import { ApiError } from '../client/api-error.ts';

interface Waiting<Item, Result> {
  item: Item;
  key: string | undefined;
  resolve: (result: Result) => void;
  reject: (error: unknown) => void;
}

const MOST_ITEMS = 50;

/**
 * tofu works on ten resources at a time. This sends one request at a time, with all the items of one key that have gathered
 * during the last. An item without a key goes alone.
 */
export class Batcher<Item, Result> {
  private waiting: Waiting<Item, Result>[] = [];
  private isSending = false;

  constructor(private readonly send: (items: [Item, ...Item[]]) => Promise<Result[]>) {}

  add(item: Item, key?: string): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.waiting.push({ item, key, resolve, reject });
      if (!this.isSending) setImmediate(() => this.sendAll());
      this.isSending = true;
    });
  }

  private async sendAll(): Promise<void> {
    for (let [first] = this.waiting; first; [first] = this.waiting) {
      const { key } = first;
      const batch =
        key === undefined ? [first] : this.waiting.filter((other) => other.key === key).slice(0, MOST_ITEMS);
      this.waiting = this.waiting.filter((other) => !batch.includes(other));
      await this.sendBatch(batch);
    }
    this.isSending = false;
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
