import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Writable } from 'node:stream';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import type { JsonObject } from '../core/values/json.ts';
import type { Variables } from '../io/variables.ts';
import { ROOT } from '../scripts/project.ts';
import { certname, medians, type Replica, type Rig, seconds, succeed } from './rig.ts';

// How a server is measured: the rate and latency of its requests, and its memory.

const LONGEST_LOAD_SECONDS = 120;
const RATE_ROUNDS = 80;
const MEMORY_SAMPLE_MS = 200;

export interface Caller {
  token?: string;
  sendsFacts?: boolean;
}

/** Looks up the first `nodes` nodes with wrk for some seconds, or for as long as `during` takes. */
export async function wrk(
  url: string,
  nodes: number,
  during: number | (() => Promise<unknown>),
  { token, sendsFacts }: Caller = {},
): Promise<{ rate: number; p99: number }> {
  const duration = typeof during === 'number' ? during : LONGEST_LOAD_SECONDS;
  const script = join(ROOT, 'bench/lookups.lua');
  const header = ['-H', 'Encapi-Compiler: compiler1.example.net'];
  if (token) header.push('-H', `Authorization: Bearer ${token}`);
  if (sendsFacts) header.push('-H', 'Content-Type: application/json');
  const args = [String(nodes), ...(sendsFacts ? ['facts'] : [])];
  const child = spawn('wrk', ['-t1', '-c32', `-d${duration}s`, ...header, '-s', script, url, '--', ...args]);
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
export async function warmUp(url: string, nodes: number, caller?: Caller): Promise<void> {
  for (let time = 8; (await wrk(url, nodes, time, caller)).rate * time < nodes; time *= 2);
}

/** A shared machine's speed moves by a quarter within seconds, so the rounds are short and many, and each starts with another side. */
export async function meanRates<Side extends string>(
  sides: Record<Side, { url: string } & Caller>,
  nodes: number,
): Promise<Record<Side, number>> {
  const names = Object.keys(sides) as Side[];
  const rates = Object.fromEntries(names.map((name) => [name, 0])) as Record<Side, number>;
  for (let round = 0; round < RATE_ROUNDS; round++) {
    const first = round % names.length;
    for (const name of [...names.slice(first), ...names.slice(0, first)])
      rates[name] += (await wrk(sides[name].url, nodes, 1, sides[name])).rate / RATE_ROUNDS;
  }
  return rates;
}

/** The median p99 of lookups without `load`, and during it. */
export function p99During(
  url: string,
  nodes: number,
  rounds: number,
  load: (round: number) => Promise<unknown>,
): Promise<Record<'idle' | 'busy', number>> {
  return medians(rounds, async (round) => ({
    idle: (await wrk(url, nodes, 3)).p99,
    busy: (await wrk(url, nodes, () => load(round))).p99,
  }));
}

/** The median milliseconds of two commands, each as a whole process. */
export function timeCommands(
  rig: Rig,
  measured: string,
  reference: string,
  env?: Variables,
): Promise<Record<'measured' | 'reference', number>> {
  const file = rig.path('hyperfine.json');
  return medians(5, async () => {
    await succeed('hyperfine', ['-N', '--warmup', '20', '--runs', '100', '--export-json', file, measured, reference], {
      env,
    });
    const [first, second] = JSON.parse(readFileSync(file, 'utf8')).results;
    return { measured: first.median * 1000, reference: second.median * 1000 };
  });
}

/** Reads a reply to its end without keeping it. */
export async function download(url: string, init?: RequestInit, expected = 200): Promise<void> {
  const response = await fetch(url, init);
  await response.body?.pipeTo(Writable.toWeb(new Writable({ write: (_chunk, _encoding, done) => done() })));
  if (response.status !== expected) throw new Error(`${url} answered ${response.status}`);
}

/** Writes one node, and returns how many milliseconds that took. */
export async function timeWrite({ client }: Replica, index: number, params: JsonObject): Promise<number> {
  const node = { role: 'roles::infra::service0', environment: 'production', params };
  return 1000 * (await seconds(() => client.nodes.put(certname(index), node)));
}

export async function residentMegabytes({ child }: Replica): Promise<number> {
  return Number(await succeed('ps', ['-o', 'rss=', '-p', String(child.pid)])) / 1024;
}

/** The result of `work`, and the most memory that the replica was seen to have meanwhile. */
export async function withPeakMemory<Result>(replica: Replica, work: Promise<Result>): Promise<[Result, number]> {
  let peak = 0;
  let done = false;
  const finished = work.finally(() => {
    done = true;
  });
  while (!done) {
    await Promise.race([finished, sleep(MEMORY_SAMPLE_MS)]);
    peak = Math.max(peak, await residentMegabytes(replica));
  }
  return [await finished, peak];
}
