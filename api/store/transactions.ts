import { sql } from 'kysely';
import type { Db } from './tables.ts';

/** Who writes, and why. The history triggers read it from the transaction's settings. */
export interface Author {
  actor: string;
  via: 'token' | 'jwt' | 'anonymous' | 'encapi';
  stack?: string;
  message?: string;
  gitCommit?: string;
}

const LOCK_WAIT_MS = 30_000;
/** For pools that write: a connection that is only waiting for the lock must not be taken for dead. */
export const WRITER_SILENCE_MS = LOCK_WAIT_MS + 5000;

/**
 * A write, alone among the writes of all replicas. One lock for all of them is why applies can neither
 * interleave nor deadlock. The idle limit takes the lock away from a replica that has gone silent.
 */
export function writeTransaction<Result>(db: Db, author: Author, work: (tx: Db) => Promise<Result>): Promise<Result> {
  return db
    .transaction()
    .setIsolationLevel('read committed')
    .execute(async (tx) => {
      await sql`select
      set_config('lock_timeout', ${String(LOCK_WAIT_MS)}, true),
      set_config('idle_in_transaction_session_timeout', '20s', true),
      set_config('encapi.actor', ${author.actor}, true),
      set_config('encapi.via', ${author.via}, true),
      set_config('encapi.stack', ${author.stack ?? ''}, true),
      set_config('encapi.message', ${author.message ?? ''}, true),
      set_config('encapi.git_commit', ${author.gitCommit ?? ''}, true)`.execute(tx);
      await sql`select pg_advisory_xact_lock(1701733217, 1)`.execute(tx);
      return work(tx);
    });
}

/** Reads that all see the same moment. */
export function snapshot<Result>(db: Db, work: (tx: Db) => Promise<Result>): Promise<Result> {
  return db
    .transaction()
    .setIsolationLevel('repeatable read')
    .setAccessMode('read only')
    .execute(async (tx) => {
      // TRUNCATE empties a table for older snapshots too, so the locks come before the snapshot.
      await sql`set local lock_timeout = '3s'; lock table nodes, roles, statuses in access share mode`.execute(tx);
      return work(tx);
    });
}

/** The changeset of this transaction, if it has changed anything so far. */
export async function changesetOf(tx: Db): Promise<number | undefined> {
  const { rows } = await sql<{ id: number | null }>`select encapi_internal.setting('changeset')::bigint as id`.execute(
    tx,
  );
  return rows[0]?.id ?? undefined;
}
