import { type Command, Option } from 'commander';
import { counted, printable } from '../../core/text/display.ts';
import { type ImportedNodes, toInventory } from '../../inventory/from-import.ts';
import { namedServers, openSource, type ServerFlags, serverSettings } from '../../sources/open.ts';
import {
  SERVER_NAMES,
  type ServerName,
  SOURCE_NAMES,
  SOURCES,
  type SourceName,
  type SourceOption,
} from '../../sources/registry.ts';
import type { HostList, Source } from '../../sources/source.ts';
import { define, repeatable } from '../options.ts';
import { print } from '../output.ts';
import { withBar, withClock } from '../progress.ts';
import { withServerOptions } from '../source-options.ts';

type ImportFlags = ServerFlags & { url?: string; hosts?: string; concurrency?: number; dropParam?: string[] };

/** From `--hosts`, else from another server that was named, else from the source itself. */
async function listHosts(source: Source, flags: ImportFlags): Promise<HostList> {
  if (flags.hosts !== undefined) {
    return { certnames: await (await import('../../sources/hosts-file.ts')).hostsInFile(flags.hosts) };
  }
  const [other] = namedServers(flags, process.env);
  return ((await other?.open()) ?? source).hosts();
}

async function readNodes(name: SourceName, flags: ImportFlags, file: string | undefined): Promise<ImportedNodes> {
  const { env } = process;
  const server = flags.url === undefined ? undefined : serverSettings(name as ServerName, flags.url, flags, env);
  const source = await openSource(name, { ...flags, server, file, env });
  const label = `Asking ${SOURCES[name].title}`;
  const list = await (server ? withClock(label, () => listHosts(source, flags)) : listHosts(source, flags));
  const { classify } = source;
  if (!classify) return { nodes: list.nodes ?? [], notes: list.hostNotes ?? [] };
  const { classifyHosts } = await import('../../sources/import.ts');
  const options = { dropParams: flags.dropParam ?? [], concurrency: flags.concurrency };
  return withBar(label, (onProgress) => classifyHosts(classify, list, { ...options, onProgress }));
}

/** Prints the whole inventory, or on a failure no part of it. */
async function runImport(name: SourceName, flags: ImportFlags, file: string | undefined): Promise<void> {
  const { desired, notes } = toInventory(await readNodes(name, flags, file), {
    dropParams: flags.dropParam ?? [],
    shareDefaults: SOURCES[name].classifies ?? false,
  });
  for (const { host, message } of notes) console.error(printable(`${host}: ${message}`));
  if (desired.nodes.length === 0) throw new Error('there is no host to import');
  print((await import('../../inventory/write.ts')).INVENTORY_WRITERS.yaml(desired));
  console.error(
    `Imported ${counted(desired.nodes.length, 'node')} in ${counted(desired.roles?.length ?? 0, 'role')}, with ${counted(notes.length, 'finding')}.`,
  );
}

function toOption({ flags, description, default: fallback }: SourceOption): Option {
  return new Option(flags, description).default(fallback);
}

/** Adds options of which at most one may be given. */
function addAlternatives(command: Command, options: Option[]): void {
  for (const [index, option] of options.entries()) {
    command.addOption(option.conflicts(options.slice(index + 1).map((other) => other.attributeName())));
  }
}

function addOneOf(command: Command, options: Option[]): void {
  addAlternatives(command, options);
  command.hook('preAction', () => {
    if (options.some((option) => command.getOptionValue(option.attributeName()))) return;
    command.error(`error: give ${options.map(({ long }) => long).join(' or ')}`);
  });
}

function addSourceCommand(group: Command, name: SourceName): void {
  const { title, summary, example, options = [], oneOf, classifies, server } = SOURCES[name];
  const command = define(group, server ? name : `${name} [file]`, summary, example);
  if (server) command.requiredOption('--url <url>', title);
  // A classifier can be asked about hosts that another source lists.
  const listers = classifies ? SERVER_NAMES.filter((other) => other !== name) : [];
  if (classifies) {
    addAlternatives(command, [
      new Option('--hosts <file>', 'take the hosts from this file, one a line'),
      ...listers.map(
        (other) => new Option(`--${other}-url <url>`, `take the hosts from ${SOURCES[other].server?.lists}`),
      ),
    ]);
  }
  if (oneOf) addOneOf(command, oneOf.map(toOption));
  for (const option of options) command.addOption(toOption(option));
  const servers = [...SERVER_NAMES.filter((other) => other === name), ...listers];
  if (servers.length > 0) withServerOptions(command, servers);
  command
    .option('--drop-param <name>', 'leave this parameter out; * stands for any text (repeatable)', repeatable)
    .action(() => runImport(name, command.opts(), command.args[0]));
}

export function addImportCommands(program: Command): void {
  const group = define(
    program,
    'import',
    'Print an inventory made from another system, with findings on stderr. It changes no server',
  );
  for (const name of SOURCE_NAMES) addSourceCommand(group, name);
}
