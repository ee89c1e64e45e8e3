import { writeFileSync } from 'node:fs';
import { type Command, Option } from 'commander';
import { GATE_FORMATS } from '../../core/gate/formats.ts';
import { abridged } from '../../core/gate/report.ts';
import { ControlRepo } from '../../gate/control-repo.ts';
import type { ServerFlags } from '../../sources/open.ts';
import { namedServers } from '../../sources/open.ts';
import { SERVER_NAMES, SOURCES } from '../../sources/registry.ts';
import { loadInventory } from '../load-inventory.ts';
import { clientFor, define } from '../options.ts';
import { print } from '../output.ts';
import { withBar } from '../progress.ts';
import { withServerOptions } from '../source-options.ts';

interface GateFlags extends ServerFlags {
  inventory?: string;
  oldEnc?: string;
  newEnc?: string;
  controlRepo?: string;
  waivers?: string;
  concurrency?: number;
  format: keyof typeof GATE_FORMATS;
  output?: string;
  all?: boolean;
}

async function gate(flags: GateFlags, command: Command): Promise<void> {
  const { inventory, oldEnc, newEnc, controlRepo, format, output } = flags;
  if ((oldEnc === undefined) !== (newEnc === undefined)) command.error('error: --old-enc and --new-enc go together');
  const [{ runGate }, { readWaivers }] = await Promise.all([
    import('../../gate/run.ts'),
    import('../../gate/waiver-file.ts'),
  ]);
  const options = {
    sources: namedServers(flags, process.env),
    inventory: inventory === undefined ? undefined : async () => (await loadInventory(inventory)).desired,
    client: clientFor(),
    executables: oldEnc === undefined || newEnc === undefined ? undefined : { old: oldEnc, new: newEnc },
    controlRepo: controlRepo === undefined ? undefined : new ControlRepo(controlRepo),
    waivers: flags.waivers === undefined ? [] : readWaivers(flags.waivers),
    concurrency: flags.concurrency,
    store: Boolean(process.env.ENCAPI_WRITE_TOKEN),
  };
  const report = await withBar('Checking hosts', (onProgress) => runGate({ ...options, onProgress }));
  const written = (as: GateFlags['format']): string =>
    GATE_FORMATS[as](flags.all || as === 'json' ? report : abridged(report));
  if (output) writeFileSync(output, `${written(format)}\n`);
  print(written(output ? 'text' : format));
  if (!report.open) process.exitCode = 1;
}

export function addGateCommand(program: Command): void {
  const command = define(
    program,
    'gate',
    'Prove that every expected host will classify as before. Exits 0 when open, 1 when closed',
    'encapi gate --inventory inventory.yaml --cobbler-url https://cobbler.example.net --waivers waivers.yaml',
    'encapi gate --puppetdb-url http://localhost:8080 --format junit --output gate.xml',
  ).option('--inventory <path>', 'expect these nodes, as declared');
  for (const name of SERVER_NAMES) {
    const { title, server, classifies } = SOURCES[name];
    command.option(`--${name}-url <url>`, `expect ${server?.lists}${classifies ? `, with ${title}'s answers` : ''}`);
  }
  command
    .option('--old-enc <path>', "today's ENC executable, to compare with --new-enc")
    .option('--new-enc <path>', 'the ENC executable that will replace it')
    .option('--control-repo <dir>', 'check that every class exists in this repo, or folder of environments')
    .option('--waivers <file>', 'differences that are accepted')
    .addOption(
      new Option('--format <format>', 'the form of the report').choices(Object.keys(GATE_FORMATS)).default('text'),
    )
    .addOption(new Option('--json', 'the same as --format json').implies({ format: 'json' }))
    .option('--output <file>', 'write that form here, and print text')
    .option('--all', 'list every host, not three examples of each cause');
  withServerOptions(command, SERVER_NAMES).action(gate);
}
