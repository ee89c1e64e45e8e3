import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EncapiClient } from '../client/index.ts';
import { decodeSet } from '../core/codec/records.ts';
import type { DesiredSet } from '../core/schemas/stacks.ts';
import { INVENTORY_WRITERS } from '../inventory/write.ts';
import type { Variables } from '../io/variables.ts';
import { ENCAPI } from '../scripts/project.ts';
import { type RunOptions, run, type Sandbox } from '../scripts/sandbox.ts';
import { type ServerProcess, spawnServer } from '../scripts/server-process.ts';

const TOKEN = 'the-token-of-the-benchmark';

export function certname(index: number): string {
  return `host${String(index).padStart(6, '0')}.main.example.net`;
}

/** Forty roles with three defaults each, and three parameters on every node. */
export function sampleNodes(size: number, generation = 1): DesiredSet {
  const role = (index: number): string => `roles::infra::service${index % 40}`;
  return {
    roles: Array.from({ length: 40 }, (_, index) => ({
      name: role(index),
      default_params: { cluster: 'au-syd1', epel: '9', port: 8000 + index },
    })),
    nodes: Array.from({ length: size }, (_, index) => ({
      certname: certname(index),
      role: role(index),
      environment: index % 10 === 0 ? 'development' : 'production',
      params: { rack: `r${index % 97}`, asset: `A${(index * 7919) % 1_000_003}`, generation },
    })),
  };
}

/** A host map in which every node is verbatim, states the order of its classes, and has values that JSON cannot hold. */
export function sampleDocuments(size: number): string {
  const entry = (index: number): string => `${certname(index)}:
  classes: {roles::infra::service${index % 40}: {}, profiles::ntp: {server: t1}, profiles::base: {}}
  environment: production
  parameters: {rack: r${index % 97}, timeout: 30.0, ports: {443: https, 80: http}}
`;
  return Array.from({ length: size }, (_, index) => entry(index)).join('');
}

export interface Replica extends ServerProcess {
  databaseUrl: string;
  client: EncapiClient;
  env: Variables;
}

export function applyTo({ client }: Replica, desired: DesiredSet): Promise<unknown> {
  return client.apply('default', { ...desired, list_limit: 0, allow_mass_change: true });
}

/** Gives each benchmark fresh servers and a folder, and collects the table of results. */
export class Rig {
  readonly rows: string[][] = [];
  private readonly servers: ServerProcess[] = [];
  private made = 0;

  constructor(private readonly sandbox: Sandbox) {}

  path(name: string): string {
    return join(this.sandbox.folder, `${++this.made}-${name}`);
  }

  inventoryFile(desired: DesiredSet, format: 'yaml' | 'json' = 'yaml'): string {
    const path = this.path(`inventory.${format}`);
    writeFileSync(path, INVENTORY_WRITERS[format](decodeSet(desired)));
    return path;
  }

  async spawn(env: Variables, command?: string[]): Promise<ServerProcess> {
    // No replica starts from the snapshot of another.
    const server = await spawnServer({ ENCAPI_DATA_DIR: this.path('state'), ...env }, command);
    this.servers.push(server);
    return server;
  }

  /** Starts a replica, on a new database unless one is given. */
  async replica(existing?: string, settings?: Variables): Promise<Replica> {
    const databaseUrl = existing ?? (await this.sandbox.cluster.ensureDatabase(`bench${++this.made}`));
    const server = await this.spawn({ DATABASE_URL: databaseUrl, ENCAPI_WRITE_TOKEN: TOKEN, ...settings });
    const client = new EncapiClient({ url: server.url, token: TOKEN });
    return { ...server, databaseUrl, client, env: { ENCAPI_URL: server.url, ENCAPI_WRITE_TOKEN: TOKEN } };
  }

  /** Starts a replica with this set, or with this many sample nodes. */
  async seeded(estate: number | DesiredSet): Promise<Replica> {
    const replica = await this.replica();
    await applyTo(replica, typeof estate === 'number' ? sampleNodes(estate) : estate);
    return replica;
  }

  /** Flushes Postgres, so that the writes left by one measurement do not slow the next. */
  async settle(): Promise<void> {
    await this.sandbox.cluster.query('checkpoint');
  }

  async stopServers(): Promise<void> {
    await Promise.all(this.servers.splice(0).map((server) => server.stop('SIGKILL')));
  }

  /** Records `measured / reference`. The target is the most, or with `atLeast` the least, that it may be. */
  ratio(measure: string, measured: number, reference: number, unit: string, target?: number, atLeast = false): void {
    const ratio = measured / reference;
    const figure = (value: number): string => `${Number(value.toPrecision(3)).toLocaleString('en')} ${unit}`;
    const met = target === undefined || (atLeast ? ratio >= target : ratio <= target);
    const goal = target === undefined ? '' : `${atLeast ? 'at least' : 'at most'} ${target}${met ? '' : ', MISSED'}`;
    this.rows.push([measure, figure(measured), figure(reference), ratio.toFixed(2), goal]);
    console.error(`  ${measure}: ${ratio.toFixed(2)}`);
  }

  /** Records a figure whose target is a fixed limit. */
  atMost(measure: string, measured: number, limit: number, unit: string): void {
    this.ratio(`${measure}, against ${limit} ${unit}`, measured, limit, unit, 1);
  }
}

export async function seconds(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

/** The median of each figure over the rounds. What is compared alternates inside a round, so drift hits all alike. */
export async function medians<Name extends string>(
  rounds: number,
  round: (index: number) => Promise<Record<Name, number>>,
): Promise<Record<Name, number>> {
  const results: Record<Name, number>[] = [];
  for (let index = 0; index < rounds; index++) results.push(await round(index));
  const median = (name: Name): number | undefined =>
    results.map((result) => result[name]).sort((a, b) => a - b)[rounds >> 1];
  const names = Object.keys(results[0] ?? {}) as Name[];
  return Object.fromEntries(names.map((name) => [name, median(name)])) as Record<Name, number>;
}

/** Throws if the program fails, since a failed run would be timed as a fast one. */
export async function succeed(program: string, args: string[], options?: RunOptions): Promise<string> {
  const { code, stdout, output } = await run(program, args, options);
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} ended with ${code}:\n${output.slice(-2000)}`);
  return stdout;
}

export function encapi(args: string[], env?: Variables): Promise<string> {
  return succeed(process.execPath, [ENCAPI, ...args], { env });
}
