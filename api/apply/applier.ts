import { createRequire } from 'node:module';
import { Piscina } from 'piscina';
import { EncapiError } from '../../core/faults.ts';
import type { Outcome, Task } from './worker.ts';

const CONCURRENT_TASKS = 4;
const QUEUE_LENGTH = 64;
/** An idle thread ends, which hands back the memory that a large apply took. */
const IDLE_MS = 10_000;
/** A request that needs more ends the thread, not the replica. */
const HEAP_MB = 1024;

/** Runs plans and applies on another thread, where parsing and diffing an estate cannot hold up a lookup. */
export class Applier {
  private readonly pool: Piscina<Task, Outcome>;

  constructor(url: string) {
    this.pool = new Piscina({
      filename: createRequire(import.meta.url).resolve('#apply-worker'),
      workerData: { url, connections: CONCURRENT_TASKS },
      minThreads: 0,
      maxThreads: 1,
      concurrentTasksPerWorker: CONCURRENT_TASKS,
      idleTimeout: IDLE_MS,
      resourceLimits: { maxOldGenerationSizeMb: HEAP_MB },
      // The default blocks the thread between tasks, and with it the timers of its database pool.
      atomics: 'disabled',
    });
  }

  /** The plan, as JSON text. */
  async run(task: Task): Promise<string> {
    if (this.pool.queueSize >= QUEUE_LENGTH)
      throw new EncapiError('unavailable', 'too many applies are waiting; try again');
    const outcome = await this.pool.run(task).catch((error) => {
      if (error.code !== 'ERR_WORKER_OUT_OF_MEMORY') throw error;
      throw new EncapiError(
        'too_large',
        `the applies under way took more than ${HEAP_MB} MB of memory; split the stack`,
      );
    });
    if (outcome.kind === 'done') return outcome.json;
    throw new EncapiError(outcome.code, outcome.message, outcome.details, { cause: outcome.cause });
  }

  stop(): Promise<void> {
    return this.pool.destroy();
  }
}
