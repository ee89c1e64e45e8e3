import { writeFileSync } from 'node:fs';
import { type Command, Option } from 'commander';
import { GATE_FORMATS } from '../../core/gate/formats.ts';
import { abridged } from '../../core/gate/report.ts';
import { ControlRepo } from '../../gate/control-repo.ts';
import type { ConnectionFlags } from '../../sources/connections.ts';
import { loadInventory } from '../load-inventory.ts';
import { clientFor, define, reachingCobbler, reachingPuppetDb } from '../options.ts';
import { print } from '../output.ts';
import { withBar } from '../progress.ts';

interface GateFlags extends ConnectionFlags {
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
  const [{ runGate }, { remoteSources }, { readWaivers }] = await Promise.all([
    import('../../gate/run.ts'),
    import('../../sources/connections.ts'),
    import('../../gate/waiver-file.ts'),
  ]);
  const options = {
    ...remoteSources(flags, process.env),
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
  )
    .option('--inventory <path>', 'expect these nodes, as declared')
    .option('--cobbler-url <url>', "expect Cobbler's hosts, with Cobbler's answers")
    .option('--puppetdb-url <url>', "expect PuppetDB's active nodes")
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
  reachingPuppetDb(reachingCobbler(command)).action(gate);
}
