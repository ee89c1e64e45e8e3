import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import type { FactKeeper } from '../replica/fact-keeper.ts';
import type { Follower } from '../replica/follower.ts';
import { LockHeldError } from '../store/failures.ts';
import type { Db } from '../store/tables.ts';
import { type Author, LOCK_WAIT_MS, writeTransaction } from '../store/transactions.ts';

/** Writes take one lock in turn. Waiting here instead leaves the pool's connections to readers. */
const WAITING_IN_DATABASE = 2;
/** A small write is cheap to repeat. Its first attempt hardly waits for a row, so that a burst of them delays no other. */
const FIRST_ROW_WAIT_MS = 5;

export interface WriteRequest {
  author: Author;
  /** Aborts when the client has gone. It may have sent a newer write elsewhere, which this one must not undo. */
  abandoned: AbortSignal;
}

/** For a write that the server makes by itself, which no client can abandon. */
export function ownWrite(message: string): WriteRequest {
  return { author: { actor: 'encapi', via: 'encapi', message }, abandoned: new AbortController().signal };
}

/** Rejects with a `LockHeldError` if it has written nothing and can be repeated. */
type Attempt<Result> = (isFirst: boolean) => Promise<Result>;

/** Runs every write. It refuses at once while the database is down, and resolves once this replica serves the change. */
export class Writer {
  private readonly limit = pLimit(WAITING_IN_DATABASE);
  /** One repeated attempt at a time, so that a new write is behind at most one of them. */
  private readonly retries = pLimit(1);

  constructor(
    private readonly db: Db,
    private readonly follower: Follower,
    private readonly factKeeper: FactKeeper,
  ) {}

  /** `work` may run more than once. With `waitMs`, it gives up sooner on a row that another transaction holds. */
  transaction<Result>(request: WriteRequest, work: (tx: Db) => Promise<Result>, waitMs?: number): Promise<Result> {
    return this.write(this.attemptAt(request, work), waitMs);
  }

  /**
   * For new nodes, which may come in many small writes. It does not wait for the replica, because a lookup of a host that
   * the replica does not know catches up first.
   */
  addNodes<Result>(request: WriteRequest, work: (tx: Db) => Promise<Result>): Promise<Result> {
    return this.untilUnlocked(this.attemptAt(request, work), performance.now() + LOCK_WAIT_MS);
  }

  private attemptAt<Result>({ author, abandoned }: WriteRequest, work: (tx: Db) => Promise<Result>): Attempt<Result> {
    return (isFirst) =>
      this.limit(async () => {
        if (this.follower.failing) await this.follower.confirm();
        const rowWaitMs = isFirst ? FIRST_ROW_WAIT_MS : undefined;
        return writeTransaction(this.db, { author, isAbandoned: () => abandoned.aborted, rowWaitMs }, work);
      });
  }

  /** Between attempts at a row that is held, it holds no lock and no place in a queue, so other writes go on. */
  async write<Result>(attempt: Attempt<Result>, waitMs = LOCK_WAIT_MS): Promise<Result> {
    await this.follower.confirm();
    const result = await this.untilUnlocked(attempt, performance.now() + waitMs);
    await this.follower.sync().catch((cause) => {
      throw new EncapiError('unavailable', 'the change was stored, but the database then went away', [], { cause });
    });
    // So that the audit views show the change too. A chore repeats it if it fails.
    await this.factKeeper.followRecords().catch(() => {});
    return result;
  }

  private async untilUnlocked<Result>(attempt: Attempt<Result>, deadline: number): Promise<Result> {
    let startedAt = performance.now();
    const retry = (): Promise<Result> => {
      startedAt = performance.now();
      if (startedAt > deadline) throw new LockHeldError();
      return attempt(false);
    };
    for (let isFirst = true; ; isFirst = false) {
      try {
        return await (isFirst ? attempt(true) : this.retries(retry));
      } catch (error) {
        const tookMs = performance.now() - startedAt;
        if (!(error instanceof LockHeldError) || performance.now() + tookMs > deadline) throw error;
        await sleep(tookMs);
      }
    }
  }
}
