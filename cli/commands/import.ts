import { existsSync } from 'node:fs';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { causeLines } from '../../core/gate/sections.ts';
import type { DeclaredSet } from '../../core/model/declarations.ts';
import { counted, someOf } from '../../core/text/display.ts';
import { matchesAnyHost } from '../../core/text/wildcard.ts';
import type { ImportedNodes } from '../../inventory/from-import.ts';
import {
  namedCa,
  namedHostsFile,
  namedServers,
  openSource,
  type ServerFlags,
  serverSettings,
} from '../../sources/open.ts';
import { SERVER_NAMES, type ServerName, SOURCE_NAMES, SOURCES, type SourceName } from '../../sources/registry.ts';
import type { HostList, RoleMap, Source } from '../../sources/source.ts';
import { define, repeatable } from '../options.ts';
import { print, warn } from '../output.ts';
import { withBar, withClock } from '../progress.ts';
import { caDirOption, concurrencyOption, excludeOption, toOption, withServerOptions } from '../source-options.ts';

interface ImportFlags extends ServerFlags {
  url?: string;
  hosts?: string;
  exclude?: string[];
  caDir?: string;
  concurrency?: number;
  dropParam?: string[];
  rolePattern?: string[];
  keepAsRead?: boolean;
  mapRole?: RoleMap;
  groups?: boolean;
  into?: string;
  eyamlPublicKey?: string;
  notSecret?: string[];
  prefer?: 'source' | 'file';
}

/** From `--hosts`, else from another server that was named, else from the source itself. `--ca-dir` adds to them. */
async function listHosts(source: Source, flags: ImportFlags): Promise<HostList & { onlyCertified: Set<string> }> {
  const [other] = flags.hosts === undefined ? namedServers(flags, process.env) : [namedHostsFile(flags.hosts)];
  const list = (await ((await other?.open()) ?? source).hosts?.()) ?? { certnames: [] };
  const certified = flags.caDir === undefined ? undefined : await (await namedCa(flags.caDir).open()).hosts?.();
  const listed = new Set(list.certnames.map((host) => host.toLowerCase()));
  const onlyCertified = new Set(certified?.certnames.filter((host) => !listed.has(host)));
  return { ...list, certnames: [...list.certnames, ...onlyCertified], onlyCertified };
}

async function readNodes(
  name: SourceName,
  flags: ImportFlags,
  file: string | undefined,
): Promise<ImportedNodes & { listed: string[] }> {
  const { env } = process;
  const { title, server: isServer } = SOURCES[name];
  const server = flags.url === undefined ? undefined : serverSettings(name as ServerName, flags.url, flags, env);
  const source = await openSource(name, { ...flags, server, file, env });
  const label = `Asking ${title}`;
  const list = await (isServer ? withClock(label, () => listHosts(source, flags)) : listHosts(source, flags));
  const isWanted = (host: string): boolean => !matchesAnyHost(flags.exclude ?? [], host);
  const listNotes = [
    ...(list.hostNotes ?? []).filter(({ host }) => isWanted(host)),
    ...list.certnames.filter((host) => !isWanted(host)).map((host) => ({ host, cause: 'left out: it is excluded' })),
  ];
  const { classifier } = source;
  if (!classifier)
    return {
      nodes: (list.nodes ?? []).filter(({ certname }) => isWanted(certname)),
      notes: listNotes,
      listed: list.certnames,
    };
  const { classifyHosts } = await import('../../sources/import.ts');
  const { nodes, notes } = await withBar(label, (onProgress) =>
    classifyHosts(classifier, list.certnames.filter(isWanted), {
      ...flags,
      onlyCertified: list.onlyCertified,
      onProgress,
    }),
  );
  return { nodes, notes: [...listNotes, ...notes], listed: list.certnames };
}

function ownValues({ nodes }: DeclaredSet): number {
  return nodes.reduce((sum, { params }) => sum + Object.keys(params).length, 0);
}

function offerLines(plain: DeclaredSet, grouped: DeclaredSet): string[] {
  const saved = ownValues(plain) - ownValues(grouped);
  if (!grouped.groups || saved <= 0) return [];
  return [
    `With --groups, ${counted(grouped.groups.length, 'group')} would replace ${counted(saved, 'value')} on nodes, ` +
      `and no host's answer would change: ${someOf(grouped.groups.map(({ name }) => name))}`,
  ];
}

/** Writes the whole inventory, or on a failure no part of it. */
async function runImport(name: SourceName, flags: ImportFlags, file: string | undefined): Promise<void> {
  // A wrong key is reported before the source is asked, which can take long.
  const { EyamlKey } = await import('../../inventory/secrets/eyaml-key.ts');
  const key = flags.eyamlPublicKey === undefined ? undefined : new EyamlKey(flags.eyamlPublicKey);
  const notSecret = [...new Set(flags.notSecret)];
  const imported = await readNodes(name, flags, file);
  const { notesByCause, toInventory } = await import('../../inventory/from-import.ts');
  const { declared, notes, withGroups } = toInventory(imported, {
    dropParams: flags.dropParam ?? [],
    shareDefaults: SOURCES[name].sharesDefaults ?? false,
    makeGroups: flags.groups,
  });
  // Only a new file gets groups from an import.
  const isNew = flags.into === undefined || !existsSync(flags.into);
  const offer = flags.groups || !isNew ? [] : offerLines(declared, withGroups());
  for (const cause of notesByCause(notes)) console.error(causeLines(cause).join('\n'));
  const roles = new Set(imported.nodes.map(({ role }) => role));
  for (const [label, role] of flags.mapRole ?? [])
    if (!roles.has(role)) warn(`no host has the label ${label} of --map-role`);
  if (declared.nodes.length === 0) throw new Error('there is no host to import');
  const groups = isNew && declared.groups ? ` and ${counted(declared.groups.length, 'group')}` : '';
  const summary = `Imported ${counted(declared.nodes.length, 'node')} in ${counted(declared.roles?.length ?? 0, 'role')}${groups}, with ${counted(notes.length, 'finding')}.`;
  if (flags.into === undefined) {
    const { newInventory } = await import('../../inventory/secrets/new-inventory.ts');
    const { text, report } = newInventory(declared, notSecret, key && ((secret) => key.encrypt(secret)));
    print(text);
    console.error([...report, ...offer, summary].join('\n'));
    return;
  }
  // A host that the source lists, and that could not be imported, is no removal.
  const leftOut = new Set(imported.listed.map((host) => host.toLowerCase()));
  for (const { certname } of declared.nodes) leftOut.delete(certname);
  const isUntouched = (certname: string): boolean =>
    leftOut.has(certname) || matchesAnyHost(flags.exclude ?? [], certname);
  const { importInto } = await import('../../inventory/merge/into.ts');
  console.error(
    [
      ...offer,
      summary,
      ...importInto(flags.into, declared, { isUntouched, prefer: flags.prefer, key, notSecret }),
    ].join('\n'),
  );
}

/** Adds options of which at most one may be given. */
function addAlternatives(command: Command, options: Option[]): void {
  for (const [index, option] of options.entries()) {
    command.addOption(option.conflicts(options.slice(index + 1).map((other) => other.attributeName())));
  }
}

function requireOneOf(command: Command, options: Option[]): void {
  command.hook('preAction', () => {
    if (options.some((option) => command.getOptionValue(option.attributeName()))) return;
    command.error(`error: give ${options.map(({ long }) => long).join(' or ')}`);
  });
}

function roleMapping(text: string, earlier: RoleMap = new Map()): RoleMap {
  const [, label, role] = text.match(/^(.+)=([^=]+)$/) ?? [];
  if (!label || !role) throw new InvalidArgumentError('Write it like control-plane=roles::k8s::controller.');
  if (earlier.has(label)) throw new InvalidArgumentError(`${label} is mapped twice.`);
  return new Map([...earlier, [label, role]]);
}

function addSourceCommand(group: Command, name: SourceName): void {
  const { title, summary, example, options = [], oneOf, classifies, server } = SOURCES[name];
  const command = define(group, server || classifies ? name : `${name} [file]`, summary, example);
  if (server) command.requiredOption('--url <url>', title);
  // A classifier can be asked about hosts that another source lists.
  const listers = classifies ? SERVER_NAMES.filter((other) => other !== name) : [];
  if (classifies) {
    const lists = [
      new Option('--hosts <file>', 'take the hosts from this file, one a line'),
      ...listers.map(
        (other) => new Option(`--${other}-url <url>`, `take the hosts from ${SOURCES[other].server?.lists}`),
      ),
    ];
    const ca = caDirOption();
    addAlternatives(command, lists);
    command.addOption(ca);
    if (!server) requireOneOf(command, [...lists, ca]);
    command
      .option('--role-pattern <class>', 'the class that becomes the role, such as "roles::*" (repeatable)', repeatable)
      .addOption(concurrencyOption());
  } else {
    command.option(
      '--map-role <label=class>',
      'the class for a role that the source names so (repeatable)',
      roleMapping,
    );
  }
  if (oneOf) {
    const alternatives = oneOf.map(toOption);
    addAlternatives(command, alternatives);
    requireOneOf(command, alternatives);
  }
  for (const option of options) command.addOption(toOption(option));
  const servers = [...SERVER_NAMES.filter((other) => other === name), ...listers];
  if (servers.length > 0) withServerOptions(command, servers);
  command
    .option('--drop-param <name>', 'leave this parameter out; * stands for any text (repeatable)', repeatable)
    .addOption(excludeOption())
    .option('--eyaml-public-key <file>', "encrypt the values that look like secrets with hiera-eyaml's public key")
    .option(
      '--not-secret <name>',
      'list this name under not_secret, as it only looks like a secret (repeatable)',
      repeatable,
    )
    .option('--groups', 'in a new inventory, make groups for the parameters that many hosts share')
    .option('--into <file>', "make this inventory, or merge the source's changes into it")
    .addOption(new Option('--prefer <side>', 'with --into, who wins a conflict').choices(['source', 'file']))
    .action(() => {
      const flags: ImportFlags = command.opts();
      if (flags.prefer && flags.into === undefined) command.error('error: --prefer needs --into');
      return runImport(name, flags, command.args[0]);
    });
}

export function addImportCommands(program: Command): void {
  const group = define(
    program,
    'import',
    'Make an inventory from another system, with findings on stderr. It changes no server',
  );
  for (const name of SOURCE_NAMES) addSourceCommand(group, name);
}
