import { type Command, Option } from 'commander';
import { counted, printable } from '../../core/text/display.ts';
import { type Harvest, toInventory } from '../../inventory/from-import.ts';
import type { CobblerFlags } from '../../sources/cobbler.ts';
import type { ManifestFlags } from '../../sources/manifests.ts';
import type { PuppetDbFlags } from '../../sources/puppetdb.ts';
import { define, reachingCobbler, reachingPuppetDb, repeatable } from '../options.ts';
import { print } from '../output.ts';

interface SourceFlags {
  dropParam?: string[];
}

/** Makes `command` print the inventory of what `harvest` gathers. On a failure it prints no part of one. */
function importing<Flags extends SourceFlags>(
  command: Command,
  shareDefaults: boolean,
  harvest: (flags: Flags, file: string | undefined) => Promise<Harvest>,
): void {
  command
    .option('--drop-param <name>', 'leave this parameter out; * stands for any text (repeatable)', repeatable)
    .action(async () => {
      const flags = command.opts<Flags>();
      const { desired, findings } = toInventory(await harvest(flags, command.args[0]), {
        dropParams: flags.dropParam ?? [],
        shareDefaults,
      });
      for (const { host, message } of findings) console.error(printable(`${host}: ${message}`));
      if (desired.nodes.length === 0) throw new Error('there is no host to import');
      print((await import('../../inventory/write.ts')).INVENTORY_WRITERS.yaml(desired));
      console.error(
        `Imported ${counted(desired.nodes.length, 'node')} in ${counted(desired.roles?.length ?? 0, 'role')}, with ${counted(findings.length, 'finding')}.`,
      );
    });
}

function fromManifests(command: Command, roleKey: string, environmentKey: string, where: string): Command {
  return command
    .option('--role-key <key>', `the ${where} that holds the role`, roleKey)
    .option('--environment-key <key>', `the ${where} that holds the environment`, environmentKey)
    .option('--domain <domain>', 'added to a name without a dot, to make the certname');
}

export function addImportCommands(program: Command): void {
  const group = define(
    program,
    'import',
    'Print an inventory made from another system, with findings on stderr. It changes no server',
  );

  const cobbler = define(
    group,
    'cobbler',
    "Import Cobbler's hosts, with every class and parameter",
    'encapi import cobbler --url https://cobbler.example.net --drop-param tree > inventory.yaml',
  )
    .requiredOption('--url <url>', 'Cobbler')
    .option('--puppetdb-url <url>', "take the hosts from PuppetDB's active nodes")
    .addOption(new Option('--hosts <file>', 'take the hosts from this file, one a line').conflicts('puppetdbUrl'));
  importing(reachingPuppetDb(reachingCobbler(cobbler)), true, async (flags: CobblerFlags) =>
    (await import('../../sources/cobbler.ts')).harvestCobbler(flags),
  );

  const puppetdb = define(
    group,
    'puppetdb',
    "Import PuppetDB's active nodes",
    'encapi import puppetdb --url http://localhost:8080 --role-extension pp_role --role-prefix roles::',
  )
    .requiredOption('--url <url>', 'PuppetDB')
    .addOption(
      new Option('--role-fact <name>', 'the fact that holds the role; dots lead into a structured fact').conflicts(
        'roleExtension',
      ),
    )
    .option('--role-extension <name>', 'the trusted extension that holds the role')
    .option('--role-prefix <text>', 'put before a role that does not start with it')
    .hook('preAction', (command) => {
      if (!command.opts().roleFact && !command.opts().roleExtension)
        command.error('error: give --role-fact or --role-extension');
    });
  importing(reachingPuppetDb(puppetdb), false, async (flags: PuppetDbFlags) =>
    (await import('../../sources/puppetdb.ts')).harvestPuppetDb(flags),
  );

  const metal = define(
    group,
    'baremetalhost [file]',
    'Import Metal3 BareMetalHost manifests, from a file or stdin',
    'kustomize build hosts | encapi import baremetalhost --domain main.example.net',
  );
  importing(
    fromManifests(metal, 'encapi/role', 'encapi/environment', 'annotation or label'),
    false,
    async (flags: ManifestFlags, file) =>
      (await import('../../sources/baremetalhost.ts')).harvestBareMetalHosts(flags, file),
  );

  const incus = define(
    group,
    'incus [file]',
    'Import Incus instances, from a file or stdin',
    'incus list --format json | encapi import incus --domain main.example.net',
  );
  importing(
    fromManifests(incus, 'user.role', 'user.environment', 'config key'),
    false,
    async (flags: ManifestFlags, file) => (await import('../../sources/incus.ts')).harvestIncus(flags, file),
  );
}
