import type { ErrorCode } from '../../core/errors/encapi-error.ts';
import { messageOf } from '../../core/errors/message.ts';
import type { Problem } from '../../core/errors/problem.ts';
import { connect } from '../store/connection.ts';
import { databaseFailure, LockHeldError } from '../store/failures.ts';
import type { Db } from '../store/tables.ts';
import { type Author, WRITER_SILENCE_MS, type Write } from '../store/transactions.ts';
import { JOBS, type JobName } from './jobs.ts';

// The entry point of a thread, which runs one job at a time.

export interface Task {
  /** A thread keeps its connection for as long as its jobs come from one runner. */
  database: { runner: string; url: string };
  name: JobName;
  input: unknown;
  /** Without one, the job may not write. */
  author?: Author;
  /** Shared memory. Its one number turns 1 when the client has gone. */
  abandoned: Int32Array;
}

/** Plain data, because an error loses its class between threads. */
export type Outcome =
  | { kind: 'done'; result: unknown }
  | { kind: 'lockHeld' }
  | { kind: 'refused'; code: ErrorCode; message: string; details: Problem[]; cause?: string };

let connected: { runner: string; db: Db } | undefined;

function disconnect(): void {
  void connected?.db.destroy();
  connected = undefined;
}

function connectionTo({ runner, url }: Task['database']): Db {
  if (connected?.runner === runner) return connected.db;
  disconnect();
  connected = { runner, db: connect(url, { size: 1, silenceMs: WRITER_SILENCE_MS }) };
  return connected.db;
}

export default async function run({ database, name, input, author, abandoned }: Task): Promise<Outcome> {
  try {
    const write = author && { author, isAbandoned: () => Atomics.load(abandoned, 0) === 1 };
    return { kind: 'done', result: await JOBS[name](connectionTo(database), input as never, write as Write) };
  } catch (error) {
    if (error instanceof LockHeldError) return { kind: 'lockHeld' };
    const known = databaseFailure(error);
    if (!known) throw error;
    const { code, message, details, cause } = known;
    // A session stays read-only, or on a former primary, after the database has recovered.
    if (code === 'unavailable') disconnect();
    return { kind: 'refused', code, message, details, cause: cause ? messageOf(cause) : undefined };
  }
}
