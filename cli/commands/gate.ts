import { writeFileSync } from 'node:fs';
import { type Command, Option } from 'commander';
import { CLOSING_GROUPS, type Findings } from '../../core/gate/findings.ts';
import { GATE_FORMATS } from '../../core/gate/formats.ts';
import { abridged } from '../../core/gate/report.ts';
import type { Waiver } from '../../core/schemas/gate.ts';
import { counted } from '../../core/text/display.ts';
import type { GateOptions } from '../../gate/run.ts';
import { namedCa, namedExecutable, namedHostsFile, namedServers } from '../../sources/open.ts';
import { SERVER_NAMES, SOURCES } from '../../sources/registry.ts';
import {
  type CatalogFlags,
  withCatalogOptions,
  withPuppet,
  withPuppetServerOptions,
  withRepoOptions,
} from '../catalog-options.ts';
import { loadInventory } from '../load-inventory.ts';
import { clientFor, define } from '../options.ts';
import { print } from '../output.ts';
import { withBar } from '../progress.ts';
import { caDirOption, concurrencyOption, excludeOption, withServerOptions } from '../source-options.ts';

interface GateFlags extends CatalogFlags {
  inventory?: string;
  hosts?: string;
  caDir?: string;
  exclude?: string[];
  oldEnc?: string;
  newEnc?: string;
  waivers?: string;
  writeWaivers?: string;
  concurrency?: number;
  format: keyof typeof GATE_FORMATS;
  output?: string;
  all?: boolean;
}

async function gateOptions(flags: GateFlags): Promise<GateOptions> {
  const { inventory, hosts, oldEnc, newEnc, caDir, timeout } = flags;
  const { env } = process;
  const [{ installedEnc, packagedEnc }, { readWaivers }] = await Promise.all([
    import('../../gate/new-enc.ts'),
    import('../../gate/waiver-file.ts'),
  ]);
  const defaultEnc = oldEnc === undefined ? undefined : packagedEnc(env, timeout);
  return {
    // The executable is what Puppet really runs, so it comes before Cobbler, which then only lists hosts.
    sources: [
      ...(oldEnc === undefined ? [] : [namedExecutable(oldEnc, flags, env)]),
      ...(hosts === undefined ? [] : [namedHostsFile(hosts)]),
      ...namedServers(flags, env),
      ...(caDir === undefined ? [] : [namedCa(caDir)]),
    ],
    inventory:
      inventory === undefined
        ? undefined
        : { location: inventory, read: async () => (await loadInventory(inventory)).declared },
    client: clientFor(),
    newEnc: newEnc === undefined ? defaultEnc : installedEnc(newEnc, env, timeout),
    compileAll: flags.compileAll,
    waivers: flags.waivers === undefined ? [] : readWaivers(flags.waivers),
    exclude: flags.exclude ?? [],
    concurrency: flags.concurrency,
    store: Boolean(env.ENCAPI_WRITE_TOKEN),
  };
}

async function writeWaivers(path: string, given: Waiver[], findings: Findings): Promise<void> {
  const [{ addWaivers }, { waiversFor }] = await Promise.all([
    import('../../gate/waiver-file.ts'),
    import('../../core/gate/waivers.ts'),
  ]);
  const reason = `accepted on ${new Date().toISOString().slice(0, 10)}`;
  const wanted = findings.hostsIn(...CLOSING_GROUPS).flatMap(([host, its]) => waiversFor(host, its, reason));
  const added = addWaivers(path, [...given, ...wanted]);
  console.error(`Added ${counted(added, 'waiver')} to ${path}. Review them, give reasons, and pass it as --waivers.`);
}

async function gate(flags: GateFlags, command: Command): Promise<void> {
  const { format, output } = flags;
  if (flags.catalogs && (flags.oldEnc ?? flags.cobblerUrl ?? flags.newServer) === undefined)
    command.error("error: --catalogs needs today's answers, from --old-enc, --cobbler-url or two Puppet Servers");
  const [{ runGate }, options] = await Promise.all([import('../../gate/run.ts'), gateOptions(flags)]);
  const { report, findings } = await withPuppet(flags, (puppet) =>
    withBar('Checking hosts', (onProgress) => runGate({ ...options, ...puppet, onProgress }), flags.catalogs),
  );
  const written = (as: GateFlags['format']): string =>
    GATE_FORMATS[as](flags.all || as === 'json' ? report : abridged(report));
  if (output) writeFileSync(output, `${written(format)}\n`);
  print(written(output ? 'text' : format));
  if (flags.writeWaivers !== undefined) await writeWaivers(flags.writeWaivers, options.waivers, findings);
  if (!report.open) process.exitCode = 1;
}

export function addGateCommand(program: Command): void {
  const command = define(
    program,
    'gate',
    'Prove that no Puppet run changes when encapi takes over. Exits 0 when open, 1 when closed',
    'encapi gate --old-enc /etc/puppetlabs/puppet/node.rb --hosts hosts.txt --waivers waivers.yaml',
    'encapi gate --catalogs --old-server https://a.example.net:8140 --new-server https://b.example.net:8140 --puppetdb-url http://localhost:8080',
    'encapi gate --old-enc ./node.rb --puppetdb-url http://localhost:8080 --catalogs --control-repo ../puppet',
    'encapi gate --inventory inventory.yaml --cobbler-url http://cobbler.example.net --format junit --output gate.xml',
  )
    .option('--old-enc <path>', "today's ENC executable, as external_nodes names it")
    .option('--new-enc <path>', "the one that will replace it, run with the compiler's settings (default: encapi-enc)")
    .option('--hosts <file>', 'expect these hosts, one a line')
    .option('--inventory <path>', 'expect these nodes, as declared');
  for (const name of SERVER_NAMES) {
    const { title, server, classifies } = SOURCES[name];
    const answers = classifies ? `, and without --old-enc ${title}'s answers` : '';
    command.option(`--${name}-url <url>`, `expect ${server?.lists}${answers}`);
  }
  command.addOption(caDirOption()).addOption(excludeOption());
  withRepoOptions(command, 'check that every class exists in this code, and compile it');
  withPuppetServerOptions(withCatalogOptions(command))
    .option('--compile-all', 'for local compiles: also compile the hosts whose answer stays the same')
    .option('--waivers <file>', 'differences that are accepted')
    .option('--write-waivers <file>', 'add a waiver for each difference to this file, pinned to its values')
    .addOption(
      new Option('--format <format>', 'the form of the report').choices(Object.keys(GATE_FORMATS)).default('text'),
    )
    .addOption(new Option('--json', 'the same as --format json').implies({ format: 'json' }))
    .option('--output <file>', 'write that form here, and print text')
    .option('--all', 'list every host, not three examples of each cause')
    .addOption(concurrencyOption());
  withServerOptions(command, SERVER_NAMES).action(gate);
}
