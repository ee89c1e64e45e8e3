import { setTimeout as sleep } from 'node:timers/promises';
import type { FastifyBaseLogger } from 'fastify';
import { messageOf } from '../core/errors/message.ts';

/** Work that a replica does by itself until it stops. A failure is logged once, however often it repeats. */
export class Chores {
  private readonly stopping = new AbortController();
  private readonly running: Promise<void>[] = [];
  private readonly failing = new Set<string>();

  constructor(private readonly log: FastifyBaseLogger) {}

  /** Resolves with false if the replica stops meanwhile. */
  pause(milliseconds: number): Promise<boolean> {
    return sleep(milliseconds, true, { signal: this.stopping.signal }).catch(() => false);
  }

  /** Resolves with whether it succeeded. `name` completes the sentence "could not ...". */
  async attempt(name: string, chore: () => Promise<unknown>): Promise<boolean> {
    try {
      await chore();
      this.failing.delete(name);
      return true;
    } catch (error) {
      if (!this.failing.has(name)) this.log.warn({ reason: messageOf(error) }, `could not ${name}`);
      this.failing.add(name);
      return false;
    }
  }

  repeat(name: string, pauseMs: number, chore: () => Promise<unknown>): void {
    const loop = async (): Promise<void> => {
      while (await this.pause(pauseMs)) await this.attempt(name, chore);
    };
    this.running.push(loop());
  }

  untilDone(name: string, pauseMs: number, chore: () => Promise<unknown>): void {
    const loop = async (): Promise<void> => {
      while (!(await this.attempt(name, chore)) && (await this.pause(pauseMs)));
    };
    this.running.push(loop());
  }

  /** Lets the chores that are under way finish. */
  async stop(): Promise<void> {
    this.stopping.abort();
    await Promise.all(this.running);
  }
}
