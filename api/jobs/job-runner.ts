import { randomUUID } from 'node:crypto';
import { createRequire } from 'node:module';
import { Piscina } from 'piscina';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { LockHeldError } from '../store/failures.ts';
import type { WriteRequest } from '../usecases/writer.ts';
import type { CHANGE_JOBS, JobInput, JobName, JobResult } from './jobs.ts';
import { Lane } from './lane.ts';
import type { Outcome, Task } from './worker.ts';

/** Threads for each kind of work. No kind can take those of another. */
const THREADS = { write: 2, plan: 2, read: 1 };
/** Per caller. A waiting write or plan holds its body. */
const WAITING = { write: 64, plan: 64, read: 1000 };
/** An idle thread ends, which hands back the memory that a large job took. */
const IDLE_MS = 10_000;
/** A job that needs more ends its thread, not the replica. */
const HEAP_MB = 1024;
/** A quarter of the default, which a long reply would fill with garbage. */
const YOUNG_HEAP_MB = 12;

/** It starts no thread before the first job, and an idle thread does not keep the process alive. */
const threads = new Piscina<Task, Outcome>({
  filename: createRequire(import.meta.url).resolve('#worker'),
  minThreads: 0,
  maxThreads: THREADS.write + THREADS.plan + THREADS.read,
  idleTimeout: IDLE_MS,
  resourceLimits: { maxOldGenerationSizeMb: HEAP_MB, maxYoungGenerationSizeMb: YOUNG_HEAP_MB },
  // The default blocks the thread between tasks, and with it the timers of its database pool.
  atomics: 'disabled',
});

export type ChangeJob = keyof typeof CHANGE_JOBS;
export type ReadJob = Exclude<JobName, ChangeJob>;

/** Runs jobs on other threads. `caller` is an actor or an address, and each caller runs one job of a kind at a time. */
export class JobRunner {
  private readonly stopping = new AbortController();
  private readonly lanes = {
    write: new Lane(THREADS.write, WAITING.write),
    plan: new Lane(THREADS.plan, WAITING.plan),
    read: new Lane(THREADS.read, WAITING.read),
  };
  private readonly waitingReads = new Map<string, Promise<unknown>>();
  private readonly database: Task['database'];

  constructor(url: string) {
    this.database = { runner: randomUUID(), url };
  }

  /** Equal reads that are waiting share one run. It starts after the last of them came, so it is current for all. */
  read<Name extends ReadJob>(caller: string, name: Name, input: JobInput<Name>): Promise<JobResult<Name>> {
    const key = JSON.stringify([name, input]);
    const waiting = this.waitingReads.get(key) as Promise<JobResult<Name>> | undefined;
    if (waiting) return waiting;
    const stopSharing = (): void => {
      if (this.waitingReads.get(key) === result) this.waitingReads.delete(key);
    };
    const result = this.lanes.read.run(caller, () => {
      stopSharing();
      return this.run(name, input);
    });
    this.waitingReads.set(key, result);
    result.catch(stopSharing);
    return result;
  }

  /** `shortcut` runs first, on this thread. The job runs only if it gives nothing. */
  plan<Name extends ChangeJob>(
    caller: string,
    name: Name,
    input: JobInput<Name>,
    shortcut?: () => Promise<JobResult<Name> | undefined>,
  ): Promise<JobResult<Name>> {
    const work = async (): Promise<JobResult<Name>> => (await shortcut?.()) ?? (await this.run<Name>(name, input));
    return this.lanes.plan.run(caller, work);
  }

  /** One attempt, which commits nothing once its client has gone. */
  write<Name extends ChangeJob>(
    caller: string,
    name: Name,
    input: JobInput<Name>,
    write: WriteRequest,
  ): Promise<JobResult<Name>> {
    return this.lanes.write.run(caller, () => this.run(name, input, write));
  }

  /** Ends the threads that are still running a job. */
  stop(): void {
    this.stopping.abort();
  }

  private async run<Name extends JobName>(
    name: Name,
    input: JobInput<Name>,
    { author, abandoned: signal }: Partial<WriteRequest> = {},
  ): Promise<JobResult<Name>> {
    const abandoned = new Int32Array(new SharedArrayBuffer(4)).fill(Number(signal?.aborted));
    const abandon = (): number => Atomics.store(abandoned, 0, 1);
    signal?.addEventListener('abort', abandon);
    const outcome = await threads
      .run({ database: this.database, name, input, author, abandoned }, { signal: this.stopping.signal })
      .catch((error) => {
        if (error.code !== 'ERR_WORKER_OUT_OF_MEMORY') throw error;
        const message = 'this request needs more memory than one may have; split the stack, or ask for less';
        throw new EncapiError('too_large', message);
      })
      .finally(() => signal?.removeEventListener('abort', abandon));
    if (outcome.kind === 'done') return outcome.result as JobResult<Name>;
    if (outcome.kind === 'lockHeld') throw new LockHeldError();
    throw new EncapiError(outcome.code, outcome.message, outcome.details, { cause: outcome.cause });
  }
}
