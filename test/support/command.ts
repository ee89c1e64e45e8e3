import { fork } from 'node:child_process';
import { join } from 'node:path';
import { ENCAPI, ROOT } from '../../scripts/project.ts';
import { isolatedEnv, run } from '../../scripts/sandbox.ts';

const NO_SERVER = { ENCAPI_URL: 'http://127.0.0.1:1' };
const idle = new Set();

/** The command line in a process of its own, with no server to talk to. */
export function cliProcess(args, options = {}) {
  return run(process.execPath, [ENCAPI, ...args], { ...options, env: { ...NO_SERVER, ...options.env } });
}

function startProcess() {
  const options = { env: isolatedEnv(), execArgv: [], stdio: ['ignore', 'inherit', 'inherit', 'ipc'] };
  const child = fork(join(ROOT, 'test/support/command-process.mjs'), [ENCAPI], options);
  child.unref();
  return child.on('exit', () => idle.delete(child));
}

/**
 * The same in a process that earlier commands have used, since starting one costs ten times as much as most commands.
 * A command that has input, or a variable that is read only at the start, gets a process of its own.
 */
export async function cli(args, { env = {}, cwd = process.cwd(), input } = {}) {
  const needsOwnProcess = input !== undefined || Object.keys(env).some((name) => /^NODE_|COLOR$/.test(name));
  if (needsOwnProcess || args[0] === 'serve') return cliProcess(args, { env, cwd, input });
  const [child = startProcess()] = idle;
  idle.delete(child);
  child.channel.ref();
  const { code, stdout, stderr } = await new Promise((resolve, reject) => {
    const onExit = (exit) => reject(new Error(`encapi ${args.join(' ')} ended its process with ${exit}`));
    child.once('exit', onExit).once('message', (result) => {
      child.off('exit', onExit);
      resolve(result);
    });
    child.send({ args, cwd, env: { ...isolatedEnv(), ...NO_SERVER, ...env } });
  });
  child.channel.unref();
  idle.add(child);
  return { code, stdout, stderr, output: stdout + stderr };
}
