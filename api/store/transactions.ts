import { type RawBuilder, sql } from 'kysely';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { isLockTimeout, LockHeldError } from './failures.ts';
import { TABLE_NAMES } from './rows.ts';
import { readVersion, requireCurrentVersion } from './schema-version.ts';
import type { Db } from './tables.ts';

/** Who writes, and why. The history triggers read it from the transaction's settings. */
export interface Author {
  actor: string;
  via: 'token' | 'jwt' | 'certificate' | 'anonymous' | 'encapi';
  stack?: string;
  message?: string;
  gitCommit?: string;
}

export interface Write {
  author: Author;
  /** Whether the client has gone. */
  isAbandoned: () => boolean;
  /** How long it waits for a row, if less than `ROW_WAIT_MS`. */
  rowWaitMs?: number;
}

/** Every write and every migration holds it until its transaction ends. */
export const WRITE_LOCK = sql`pg_advisory_xact_lock(1701733217, 1)`;

export const LOCK_WAIT_MS = 30_000;
/** How long a write waits for a row. It is short, because meanwhile all other writes wait for the write lock. */
const ROW_WAIT_MS = 250;
/** For pools that write: a connection that is only waiting for the lock must not be taken for dead. */
export const WRITER_SILENCE_MS = LOCK_WAIT_MS + 5000;

/**
 * A write, alone among the writes of all replicas. One lock for all of them is why applies can neither
 * interleave nor deadlock. The idle limit takes the lock away from a replica that has gone silent.
 * It rejects with a `LockHeldError` rather than keep that lock while it waits for a row.
 */
export async function writeTransaction<Result>(
  db: Db,
  { author, isAbandoned, rowWaitMs = ROW_WAIT_MS }: Write,
  work: (tx: Db) => Promise<Result>,
): Promise<Result> {
  const dropIfAbandoned = (): void => {
    if (isAbandoned())
      throw new EncapiError('unavailable', 'the write was dropped', [], { cause: 'its client has gone' });
  };
  let hasLock = false;
  const locked = async (tx: Db): Promise<Result> => {
    // Each step selects from the one before, which fixes their order.
    await sql`with settings as materialized (
      select set_config('lock_timeout', ${String(LOCK_WAIT_MS)}, true),
        set_config('idle_in_transaction_session_timeout', '20s', true),
        set_config('encapi.actor', ${author.actor}, true),
        set_config('encapi.via', ${author.via}, true),
        set_config('encapi.stack', ${author.stack ?? ''}, true),
        set_config('encapi.message', ${author.message ?? ''}, true),
        set_config('encapi.git_commit', ${author.gitCommit ?? ''}, true)
    ), locked as materialized (select ${WRITE_LOCK} from settings)
    select set_config('lock_timeout', ${String(rowWaitMs)}, true) from locked`.execute(tx);
    hasLock = true;
    requireCurrentVersion(await readVersion(tx));
    dropIfAbandoned();
    const result = await work(tx);
    // A client that leaves after this check can only write again after this commit, since the lock is held.
    dropIfAbandoned();
    return result;
  };
  dropIfAbandoned();
  try {
    return await db.transaction().setIsolationLevel('read committed').execute(locked);
  } catch (error) {
    throw hasLock && isLockTimeout(error) ? new LockHeldError(error) : error;
  }
}

/** Reads that all see the same moment. */
export function readTransaction<Result>(db: Db, work: (tx: Db) => Promise<Result>): Promise<Result> {
  return db
    .transaction()
    .setIsolationLevel('repeatable read')
    .setAccessMode('read only')
    .execute(async (tx) => {
      // TRUNCATE empties a table for older snapshots too, so the locks come before the snapshot.
      const tables = sql.join(TABLE_NAMES.toReversed().map((name) => sql.table(name)));
      // Compiling a query takes Postgres longer than it saves on any of these.
      await sql`set local lock_timeout = '3s'; set local jit = off; lock table ${tables} in access share mode`.execute(
        tx,
      );
      return work(tx);
    });
}

/** The rows of a query, a page at a time. One transaction can do this for one query at a time. */
export async function* inPages<Row>(tx: Db, query: RawBuilder<Row>, pageRows: number): AsyncGenerator<Row[]> {
  await sql`declare pages no scroll cursor for ${query}`.execute(tx);
  for (let more = true; more; ) {
    const { rows } = await sql<Row>`fetch ${sql.lit(pageRows)} from pages`.execute(tx);
    more = rows.length === pageRows;
    yield rows;
  }
  await sql`close pages`.execute(tx);
}

/** The changeset of this transaction, if it has changed anything so far. */
export async function changesetOf(tx: Db): Promise<number | undefined> {
  const { rows } = await sql<{ id: number | null }>`select encapi_internal.setting('changeset')::bigint as id`.execute(
    tx,
  );
  return rows[0]?.id ?? undefined;
}
