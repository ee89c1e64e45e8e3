import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { ROOT } from '../scripts/project.ts';
import { type Replica, succeed } from './rig.ts';

// How a server is measured: the rate and latency of its lookups, and its memory.

const LONGEST_LOAD_SECONDS = 120;
const MEMORY_SAMPLE_MS = 200;

/** Looks up the first `nodes` nodes with wrk for some seconds, or for as long as `during` takes. */
export async function wrk(
  url: string,
  nodes: number,
  during: number | (() => Promise<unknown>),
): Promise<{ rate: number; p99: number }> {
  const duration = typeof during === 'number' ? during : LONGEST_LOAD_SECONDS;
  const script = join(ROOT, 'bench/lookups.lua');
  const child = spawn('wrk', ['-t1', '-c32', `-d${duration}s`, '-s', script, url, '--', String(nodes)]);
  const output = text(child.stdout);
  if (typeof during !== 'number') {
    await once(child.stderr, 'data');
    await during().finally(() => child.kill('SIGINT'));
  }
  const result = JSON.parse((await output).trim().split('\n').at(-1) ?? '');
  if (result.failed > 0) throw new Error(`${result.failed} lookups failed`);
  return result;
}

/** A node's first lookup writes its document. Each run starts at the same node, so one has to get through them all. */
export async function warmUp(url: string, nodes: number): Promise<void> {
  for (let time = 8; (await wrk(url, nodes, time)).rate * time < nodes; time *= 2);
}

export async function residentMegabytes({ child }: Replica): Promise<number> {
  return Number(await succeed('ps', ['-o', 'rss=', '-p', String(child.pid)])) / 1024;
}

/** The result of `work`, and the most memory that the replica was seen to have meanwhile. */
export async function withPeakMemory<Result>(replica: Replica, work: Promise<Result>): Promise<[Result, number]> {
  let [peak, done] = [0, false];
  const finished = work.finally(() => {
    done = true;
  });
  while (!done) {
    await Promise.race([finished, sleep(MEMORY_SAMPLE_MS)]);
    peak = Math.max(peak, await residentMegabytes(replica));
  }
  return [await finished, peak];
}
