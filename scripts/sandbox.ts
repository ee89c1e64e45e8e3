import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Cluster } from '../api/private-postgres/cluster.ts';
import type { Variables } from '../io/variables.ts';

// What the demo, the benchmark and the tests share: a throwaway Postgres, and programs run apart from any real one.

export interface Sandbox {
  folder: string;
  cluster: Cluster;
  remove: () => Promise<void>;
}

/** This process's variables, without any that could point at a real database, server or state. */
export function isolatedEnv(): Variables {
  const configured =
    /^(?:DATABASE_URL$|DB[A-Z]+$|PG[A-Z]+$|LISTEN_ADDR$|ENCAPI_(?!PG_BIN)|TF_(?!CLI_CONFIG_FILE)|FORCE_COLOR$)/;
  const kept = Object.entries(process.env).filter(([name]) => !configured.test(name) && !/_proxy$/i.test(name));
  return { ...Object.fromEntries(kept), ENCAPI_CONFIG: '/dev/null', CHECKPOINT_DISABLE: '1' };
}

export async function createSandbox(postgresSettings: string[] = []): Promise<Sandbox> {
  // Root's own temporary folder may be closed to the user that Postgres runs as.
  const folder = mkdtempSync(join(process.getuid?.() === 0 ? '/tmp' : tmpdir(), 'encapi-'));
  const removeFolder = (): void => rmSync(folder, { recursive: true, force: true });
  try {
    const cluster = new Cluster(folder, process.env);
    await cluster.start(postgresSettings);
    // A test may have stopped the cluster already, so a failure to stop it is ignored.
    return { folder, cluster, remove: () => cluster.stop('immediate').then(removeFolder, removeFolder) };
  } catch (error) {
    removeFolder();
    throw error;
  }
}

export interface Run {
  /** The exit code is -1 if the program could not be started, or was killed. */
  code: number;
  stdout: string;
  stderr: string;
  /** stdout followed by stderr. */
  output: string;
}

export interface RunOptions {
  env?: Variables;
  cwd?: string;
  input?: string;
}

const LONGEST_RUN_MS = 900_000;

export function run(program: string, args: string[], { env, cwd, input }: RunOptions = {}): Promise<Run> {
  return new Promise((resolve) => {
    const options = { env: { ...isolatedEnv(), ...env }, cwd, maxBuffer: 2 ** 29, timeout: LONGEST_RUN_MS };
    const child = execFile(program, args, options, (error, stdout, stderr) => {
      const code = typeof error?.code === 'number' ? error.code : -1;
      resolve({ code: error ? code : 0, stdout, stderr, output: stdout + stderr });
    });
    // A program that does not read its input closes the pipe.
    child.stdin?.on('error', () => {}).end(input);
  });
}

export async function freePort(): Promise<number> {
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
