import pLimit, { type LimitFunction } from 'p-limit';
import { EncapiError } from '../../core/errors/encapi-error.ts';

/** Runs a few tasks at a time, and only one of each caller, so that callers take turns however much one of them sends. */
export class Lane {
  private readonly shared: LimitFunction;
  private readonly waitingPerCaller: number;
  private readonly callers = new Map<string, { limit: LimitFunction; tasks: number }>();

  constructor(width: number, waitingPerCaller: number) {
    this.shared = pLimit(width);
    this.waitingPerCaller = waitingPerCaller;
  }

  async run<Result>(caller: string, task: () => Promise<Result>): Promise<Result> {
    const queue = this.callers.get(caller) ?? { limit: pLimit(1), tasks: 0 };
    if (queue.tasks > this.waitingPerCaller) {
      throw new EncapiError('unavailable', 'too many requests of this caller are waiting; try again');
    }
    this.callers.set(caller, queue);
    queue.tasks++;
    try {
      return await queue.limit(() => this.shared(task));
    } finally {
      if (--queue.tasks === 0) this.callers.delete(caller);
    }
  }
}
