import type { FastifyBaseLogger } from 'fastify';
import { messageOf } from '../../core/errors/message.ts';
import { readsFacts } from '../../core/match/groups.ts';
import { connect } from '../store/connection.ts';
import { databaseUnavailable, mayNeedMigration, SchemaVersionError } from '../store/failures.ts';
import { listenForChanges, type Position, readHead } from '../store/feed.ts';
import type { Db } from '../store/tables.ts';
import { readTransaction } from '../store/transactions.ts';
import { LoadedFacts } from './loaded-facts.ts';
import { LoadedRecords, type Update } from './loaded-records.ts';
import { loadUpdate } from './updates.ts';
import { findLoss, requireDescendant, writeBack } from './write-back.ts';

/** Notices only shorten the delay. The poll is what guarantees that a replica converges. */
export const POLL_MS = 400;
/** A burst of commits costs each replica one pass in this time, and not one for each commit. */
const NOTICE_GAP_MS = 200;
const SILENCE_MS = 5000;
const CONFIRM_DEADLINE_MS = 3000;
const RETRY_GAP_MS = 100;
/** After this long without a reply from the database, answers are marked stale, even if no query has failed. */
const FRESH_MS = 2000;
const LOGGED_NAMES = 50;

export function samePosition(a: Position, b: Position | undefined): boolean {
  return a.revision === b?.revision && a.nonce === b.nonce && a.triggers === b.triggers;
}

/** Keeps the records in memory equal to the database, over one connection of its own. */
export class Follower {
  readonly records = new LoadedRecords();
  /** It follows the database only while a rule reads facts. */
  readonly facts = new LoadedFacts();
  /** Whether the records have come from the database, and not only from a snapshot. */
  hasFollowed = false;
  /** When the records were last known to be current, in milliseconds since 1970. */
  confirmedAt = 0;
  private db: Db | undefined;
  /** The same moment on the monotonic clock, which setting the time does not move. */
  private confirmedTick = 0;
  private failure: { cause: unknown; at: number } | undefined;
  private running: Promise<void> | undefined;
  private queued: Promise<void> | undefined;
  private noticeTick = Number.NEGATIVE_INFINITY;
  private noticeTimer: NodeJS.Timeout | undefined;
  private pagesLoaded = 0;
  private stopped = false;

  constructor(
    private readonly url: string,
    private readonly log: FastifyBaseLogger,
  ) {}

  get loaded(): boolean {
    return this.records.position !== undefined;
  }

  get failing(): boolean {
    return this.failure !== undefined;
  }

  /** Whether it has stopped following because the schema may be older, as it is after the restore of an old backup. */
  get awaitsMigration(): boolean {
    return mayNeedMigration(this.failure?.cause);
  }

  /** Set while it does not follow because the database has another version of the schema. */
  get otherVersion(): SchemaVersionError | undefined {
    return this.failure?.cause instanceof SchemaVersionError ? this.failure.cause : undefined;
  }

  /** Milliseconds since the records were last known to be current. */
  age(): number {
    return performance.now() - this.confirmedTick;
  }

  /** The age, if the records may be out of date. */
  staleness(): number | undefined {
    const age = this.age();
    return this.failure || age > FRESH_MS || !this.hasFollowed ? age : undefined;
  }

  /** Serves `update`, as stale, until the database answers. */
  startFrom(update: Update, confirmedAt: number): void {
    this.records.apply(update);
    this.confirmedAt = confirmedAt;
    this.confirmedTick = performance.now() - Math.max(0, Date.now() - confirmedAt);
  }

  /**
   * Resolves once the records include everything committed before the call. All callers that arrive during
   * one pass share the next, so a flood of them costs the database one query at a time.
   */
  sync(): Promise<void> {
    if (!this.running) {
      this.running = this.pass().finally(() => {
        this.running = undefined;
      });
      return this.running;
    }
    const again = (): Promise<void> => {
      this.queued = undefined;
      return this.sync();
    };
    this.queued ??= this.running.then(again, again);
    return this.queued;
  }

  /** `sync` with a short deadline, for a request that is waiting. */
  confirm(): Promise<void> {
    if (this.failure && performance.now() - this.failure.at < RETRY_GAP_MS) {
      return Promise.reject(databaseUnavailable(this.failure.cause));
    }
    return new Promise((resolve, reject) => {
      let pagesSeen = this.pagesLoaded;
      const deadline = setInterval(() => {
        // Loading a large apply is slow, but no outage.
        if (pagesSeen === this.pagesLoaded) reject(databaseUnavailable('no answer in time'));
        pagesSeen = this.pagesLoaded;
      }, CONFIRM_DEADLINE_MS);
      this.sync()
        .then(resolve, reject)
        .finally(() => clearInterval(deadline));
    });
  }

  /** `sync` that never rejects. A failure is already in the log. */
  readonly catchUp = (): Promise<void> => this.sync().catch(() => {});

  private readonly onNotice = (): void => {
    const follow = (): void => {
      this.noticeTimer = undefined;
      this.noticeTick = performance.now();
      void this.catchUp();
    };
    this.noticeTimer ??= setTimeout(follow, Math.max(0, this.noticeTick + NOTICE_GAP_MS - performance.now()));
  };

  async stop(): Promise<void> {
    this.stopped = true;
    clearTimeout(this.noticeTimer);
    await this.running?.catch(() => {});
    await this.db?.destroy();
  }

  private async pass(): Promise<void> {
    if (this.stopped) throw databaseUnavailable('shutting down');
    const startedAt = Date.now();
    const startedTick = performance.now();
    let update: Update | undefined;
    try {
      const db = this.db ?? (await this.open());
      if (!samePosition(await readHead(db), this.records.position)) update = await this.load(db);
      await this.followFacts(db, update);
    } catch (cause) {
      const reason = messageOf(cause);
      if (reason !== messageOf(this.failure?.cause)) this.log.warn({ reason }, 'cannot follow the database');
      this.failure = { cause, at: performance.now() };
      // The next pass connects anew, and so finds the new primary and listens again.
      void this.db?.destroy();
      this.db = undefined;
      throw databaseUnavailable(cause);
    }
    if (this.failure) this.log.info('following the database again');
    this.failure = undefined;
    if (update) this.logLoad(update);
    if (update) this.records.apply(update);
    this.hasFollowed = true;
    this.confirmedAt = startedAt;
    this.confirmedTick = startedTick;
  }

  /** The facts come first, so that a new rule is never served without those that were imported for it. */
  private async followFacts(db: Db, update: Update | undefined): Promise<void> {
    if (update?.whole) this.facts.rewind();
    const groups = [...(update?.groups ?? []), ...(update?.retained?.groups.all ?? [])];
    if (this.records.sentFields.length > 0 || groups.some(readsFacts))
      await this.facts.follow(db, () => this.pagesLoaded++);
  }

  /** The memory stays as it is until the database has what it had lost of it. */
  private async load(db: Db): Promise<Update> {
    const { records, confirmedAt } = this;
    const { position } = records;
    const onPage = (): number => this.pagesLoaded++;
    const { update, loss } = await readTransaction(db, async (tx) => {
      const stored = await loadUpdate(tx, records, onPage);
      const memory = stored.whole && position && { records, position, confirmedAt };
      return { update: stored, loss: memory && (await findLoss(tx, memory, stored)) };
    });
    if (!loss) return update;
    await writeBack(db, loss, update.position, onPage);
    return readTransaction(db, async (tx) => {
      await requireDescendant(tx, update.position);
      return loadUpdate(tx, new LoadedRecords(), onPage);
    });
  }

  private logLoad({ whole, nodes, position, retained }: Update): void {
    if (whole) this.log.info({ nodes: nodes.size, revision: position.revision }, 'estate loaded');
    if (!retained || (this.records.retained && !whole)) return;
    this.log.warn(
      { count: retained.lostRecords, certnames: [...retained.missing].slice(0, LOGGED_NAMES) },
      'serving what the database has no record of; restore it, or apply the stacks. See: encapi retained list',
    );
  }

  private async open(): Promise<Db> {
    this.db = connect(this.url, { size: 1, silenceMs: SILENCE_MS, onNotice: this.onNotice });
    // First, so that a failure to connect is not passed over as a refused LISTEN.
    await readHead(this.db);
    // Some poolers refuse LISTEN. The poll covers for it.
    await listenForChanges(this.db).catch((error) => this.log.warn({ reason: messageOf(error) }, 'cannot LISTEN'));
    return this.db;
  }
}
