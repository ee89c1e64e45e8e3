import pLimit from 'p-limit';
import { EncapiError } from '../core/faults.ts';
import type { Follower } from './lookup/follower.ts';
import type { Db } from './store/tables.ts';
import { type Author, writeTransaction } from './store/transactions.ts';

/** Writes take one lock in turn. Waiting here instead leaves the pool's connections to readers. */
const WAITING_IN_DATABASE = 2;

/** The way of every write: refused early while the database is away, and visible here before it is answered. */
export class Writer {
  private readonly db: Db;
  private readonly follower: Follower;
  private readonly limit = pLimit(WAITING_IN_DATABASE);

  constructor(db: Db, follower: Follower) {
    this.db = db;
    this.follower = follower;
  }

  transaction<Result>(author: Author, work: (tx: Db) => Promise<Result>): Promise<Result> {
    return this.visibly(() =>
      this.limit(async () => {
        if (this.follower.failing) await this.follower.confirm();
        return writeTransaction(this.db, author, work);
      }),
    );
  }

  async visibly<Result>(write: () => Promise<Result>): Promise<Result> {
    await this.follower.confirm();
    const result = await write();
    await this.follower.sync().catch((cause) => {
      throw new EncapiError('unavailable', 'the change was stored, but the database then went away', [], { cause });
    });
    return result;
  }
}
