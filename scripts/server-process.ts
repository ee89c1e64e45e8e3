import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Variables } from '../io/variables.ts';
import { ENCAPI } from './project.ts';
import { isolatedEnv } from './sandbox.ts';

export interface ServerProcess {
  url: string;
  child: ChildProcess;
  /** Returns everything that the server has printed so far. */
  output: () => string;
  /** Resolves with the exit code. */
  stop: (signal?: NodeJS.Signals) => Promise<number | null>;
}

/** Starts `encapi serve`, or another program that says "listening at URL", and waits until it does. */
export async function spawnServer(
  env: Variables,
  [program, ...args]: string[] = [process.execPath, ENCAPI, 'serve'],
): Promise<ServerProcess> {
  const child = spawn(program ?? '', args, { env: { ...isolatedEnv(), LISTEN_ADDR: '127.0.0.1:0', ...env } });
  const ended = once(child, 'close');
  let output = '';
  const url = await new Promise<string>((resolve, reject) => {
    let listening = false;
    for (const stream of [child.stdout, child.stderr]) {
      stream.on('data', (chunk) => {
        output += chunk;
        const found = listening ? undefined : output.match(/listening at (https?:\/\/127\.0\.0\.1:\d+)\D/)?.[1];
        if (found) resolve(found);
        listening ||= Boolean(found);
      });
    }
    ended.then(() => reject(new Error(`the server ended before it listened:\n${output}`)), reject);
  });
  const stop = async (signal: NodeJS.Signals = 'SIGTERM'): Promise<number | null> => {
    child.kill(signal);
    return (await ended)[0];
  };
  return { url, child, output: () => output, stop };
}
