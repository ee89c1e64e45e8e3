import { once } from 'node:events';
import { join } from 'node:path';
import colors from 'picocolors';
import { pino } from 'pino';
import { newSecret } from '../api/access/secrets.ts';
import { startServer } from '../api/server.ts';
import { readSettings } from '../api/settings.ts';
import { messageOf } from '../core/errors/message.ts';
import type { Variables } from '../io/variables.ts';
import { ENCAPI, ENCAPI_ENC, EXAMPLE_INVENTORY, ROOT } from './project.ts';
import { createSandbox, type Run, run } from './sandbox.ts';

const NODE = 'k8swrk01.main.example.net';
const ADMITTED_HOST = 'wrk-7f3a.syd1.example.net';
const TESTING_NODE = 'vault02.main.example.net';

function say(text: string): void {
  console.log(colors.bold(`\n== ${text}`));
}

/** Shows a command and its output, and stops the demo unless it ends as `expected`. */
async function step(command: string, running: Promise<Run>, expected: number, lines = /./): Promise<void> {
  console.log(colors.cyan(`$ ${command}`));
  const { code, stdout, output } = await running;
  if (code !== expected) throw new Error(`${command} ended with ${code}, not ${expected}:\n${output}`);
  console.log(
    stdout
      .split('\n')
      .filter((line) => lines.test(line))
      .join('\n'),
  );
  if (code !== 0) console.log(colors.dim(`(exit ${code})`));
}

async function tour(folder: string, env: Variables): Promise<void> {
  const encapi = (...args: string[]): Promise<Run> => run(process.execPath, [ENCAPI, ...args], { env, cwd: folder });
  const lookUp = (certname: string, expected: number): Promise<void> =>
    step(`encapi-enc ${certname}`, run(ENCAPI_ENC, [certname], { env }), expected);
  const gate = (expected: number): Promise<void> =>
    step('encapi gate --inventory examples/inventory.yaml', encapi('gate', '--inventory', EXAMPLE_INVENTORY), expected);

  const seed = async (): Promise<void> => {
    const command = encapi('synth', EXAMPLE_INVENTORY, '--out', 'seed');
    await step('encapi synth examples/inventory.yaml --out seed', command, 0);
    for (const program of ['tofu', 'terraform']) {
      const tofu = (...args: string[]): Promise<Run> =>
        run(program, [...args, '-no-color', '-input=false'], { env, cwd: join(folder, 'seed') });
      const { code } = await tofu('init');
      if (code > 0) console.log(`${program} is here, but could not install its providers.`);
      if (code !== 0) continue;
      await step(`${program} apply`, tofu('apply', '-auto-approve'), 0, /^Plan:|Verified|^Apply complete/);
      return step(`${program} plan`, tofu('plan', '-detailed-exitcode'), 0, /^No changes/);
    }
    console.log('Neither tofu nor terraform is to be had, so encapi apply seeds instead. It sends the same request.');
    return step('encapi apply examples/inventory.yaml', encapi('apply', EXAMPLE_INVENTORY), 0, /^Stack/);
  };

  say('encapi is empty. A lookup fails, as a Puppet run would, and the gate is closed');
  await lookUp(NODE, 1);
  await gate(1);
  say('Seed it, in one transaction');
  await seed();
  say('The gate is open: the compilers can be repointed');
  await gate(0);
  say('A node in testing gets no environment, so the agent chooses');
  await lookUp(TESTING_NODE, 0);
  say('An address puts a node into the group of its site');
  await step(`encapi explain ${NODE}`, encapi('explain', NODE), 0, /^FIELD|group|^GROUP|^sydney/);
  say('A group admits autoscaled workers, which no inventory lists');
  await lookUp(ADMITTED_HOST, 0);
  say('A rule on facts: import what it reads, and the plan names the hosts that it reaches');
  const [rules = '', facts = ''] = ['rules-on-facts.yaml', 'facts.json'].map((name) => join(ROOT, 'examples', name));
  const importing = 'encapi facts import --facts examples/facts.json --inventory examples/rules-on-facts.yaml';
  await step(importing, encapi('facts', 'import', '--facts', facts, '--inventory', rules), 0);
  await step('encapi apply examples/rules-on-facts.yaml --dry-run', encapi('apply', rules, '--dry-run'), 0);
  say('What Puppet now gets for the node that failed');
  await lookUp(NODE, 0);
}

async function main(): Promise<void> {
  const interruption = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => interruption.abort());
  process.stdout.on('error', () => interruption.abort());
  const interrupted = once(interruption.signal, 'abort');

  say('Starting a throwaway Postgres and the API');
  const sandbox = await createSandbox();
  try {
    const access = { ENCAPI_WRITE_TOKEN: newSecret('') };
    const settings = readSettings({
      ...access,
      DATABASE_URL: await sandbox.cluster.ensureDatabase('encapi'),
      LISTEN_ADDR: '127.0.0.1:0',
      ENCAPI_DATA_DIR: sandbox.folder,
    });
    const server = await startServer(settings, pino({ level: 'silent' }));
    try {
      console.log(`encapi is at ${server.url}`);
      await Promise.race([interrupted, tour(sandbox.folder, { ...access, ENCAPI_URL: server.url })]);
      if (!process.argv.includes('--keep') || interruption.signal.aborted) return;
      say('Still running. Ctrl-C stops it and removes everything');
      console.log(`Console: ${server.url}/ui\nSign in, or run commands, with:`);
      console.log(`export ENCAPI_URL=${server.url} ENCAPI_WRITE_TOKEN=${access.ENCAPI_WRITE_TOKEN}`);
      await interrupted;
    } finally {
      await server.stop();
    }
  } finally {
    await sandbox.remove();
  }
}

await main().catch((error) => {
  console.error(`demo: ${messageOf(error)}`);
  process.exitCode = 1;
});
