import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { join, relative, resolve, sep } from 'node:path';
import { matchesWildcard } from '../core/text/wildcard.ts';
import { declaredClasses } from './declared-classes.ts';

export type ClassVerdict = { kind: 'found' } | { kind: 'missing' | 'unchecked'; reason: string };

const READ_BY_A_COMPILE = /\.(?:pp|epp|erb|rb|yaml|yml|eyaml|json|conf)$/;
const SKIPPED_FOLDERS = new Set(['.git', 'spec']);

/** A link that leads nowhere, or to itself, counts as absent. */
function isFile(path: string): boolean {
  return existsSync(path) && statSync(path).isFile();
}

function isFolder(path: string): boolean {
  return existsSync(path) && statSync(path).isDirectory();
}

function textOf(path: string): string {
  return isFile(path) ? readFileSync(path, 'utf8') : '';
}

/** The files of a main manifest. Puppet's glob passes over hidden names and links to folders. */
function manifestFiles(path: string): string[] {
  if (!isFolder(path)) return [path];
  return readdirSync(path, { withFileTypes: true })
    .filter((entry) => !entry.name.startsWith('.'))
    .flatMap((entry) => {
      if (entry.isDirectory()) return manifestFiles(join(path, entry.name));
      return entry.name.endsWith('.pp') ? [join(path, entry.name)] : [];
    });
}

/** The files at or under these paths that a compile can read. Links are followed, and each folder is entered once. */
function readableFiles(paths: string[]): string[] {
  const entered = new Set<string>();
  const filesAt = (path: string): string[] => {
    if (!isFolder(path)) return READ_BY_A_COMPILE.test(path) || path.includes(`${sep}templates${sep}`) ? [path] : [];
    const folder = realpathSync(path);
    if (entered.has(folder)) return [];
    entered.add(folder);
    return readdirSync(folder)
      .filter((name) => !SKIPPED_FOLDERS.has(name))
      .flatMap((name) => filesAt(join(folder, name)));
  };
  return paths.flatMap(filesAt);
}

function isEnvironment(folder: string): boolean {
  return ['environment.conf', 'Puppetfile', 'manifests', 'modules', 'site'].some((name) =>
    existsSync(join(folder, name)),
  );
}

/** A setting of environment.conf as Puppet reads it: the first one counts, and a `#` after it starts no comment. */
function settingOf(folder: string, name: string): string | undefined {
  let section = 'main';
  for (const line of textOf(join(folder, 'environment.conf')).split('\n')) {
    section = line.match(/^\s*\[(\w+)\]\s*$/)?.[1] ?? section;
    const [, key, value = ''] = line.trim().match(/^(\w+)\s*=\s*["']?(.*?)["']?$/) ?? [];
    if (key === name && section === 'main') return value;
  }
  return undefined;
}

/** One Puppet environment on disk, searched as Puppet's autoloader does. */
class EnvironmentFolder {
  readonly manifest: string;
  readonly modulepath: string[];
  private readonly fromPuppetfile: Set<string>;
  private readonly verdicts = new Map<string, ClassVerdict>();
  private fromManifest: Set<string> | undefined;

  constructor(readonly folder: string) {
    this.manifest = resolve(folder, settingOf(folder, 'manifest') ?? 'manifests');
    this.modulepath = (settingOf(folder, 'modulepath') ?? 'modules')
      .split(':')
      .map((entry) => entry.trim())
      // $basemodulepath lies on the compiler, out of sight.
      .filter((entry) => entry !== '' && !entry.startsWith('$'))
      .flatMap((entry) => expandStars(resolve(folder, entry)));
    const mods = textOf(join(folder, 'Puppetfile')).matchAll(/^\s*mod[\s(]+["'](?:[^"']*[-/])?(\w+)["']/gm);
    this.fromPuppetfile = new Set([...mods].map(([, name = '']) => name));
  }

  check(className: string): ClassVerdict {
    const verdict = this.verdicts.get(className) ?? this.search(className.toLowerCase());
    this.verdicts.set(className, verdict);
    return verdict;
  }

  private search(className: string): ClassVerdict {
    const [module = '', ...steps] = className.split('::');
    this.fromManifest ??= new Set(manifestFiles(this.manifest).flatMap((file) => [...declaredClasses(textOf(file))]));
    if (this.fromManifest.has(className)) return { kind: 'found' };
    // The first module of that name hides all later ones.
    const home = this.modulepath.map((entry) => join(entry, module)).find(isFolder);
    if (!home) {
      if (this.fromPuppetfile.has(module))
        return { kind: 'unchecked', reason: `only the Puppetfile names the module ${module}` };
      const searched = this.modulepath.map((entry) => relative(this.folder, entry)).join(':');
      return { kind: 'missing', reason: `no module ${module} is on the modulepath (${searched}) or in the Puppetfile` };
    }
    const manifest = (depth: number): string =>
      join(home, 'manifests', `${steps.slice(0, depth).join('/') || 'init'}.pp`);
    const ownFile = manifest(steps.length);
    const files = [ownFile, ...steps.map((_step, depth) => manifest(depth))];
    if (files.some((file) => declaredClasses(textOf(file)).has(className))) return { kind: 'found' };
    const problem = existsSync(ownFile) ? 'does not declare it' : 'does not exist';
    return { kind: 'missing', reason: `${relative(this.folder, ownFile)} ${problem}` };
  }
}

function expandStars(path: string): string[] {
  const [, parent, pattern = '', rest = ''] = path.match(/^([^*]*\/)([^/]*\*[^/]*)(.*)$/) ?? [];
  if (!parent) return [path];
  const names = isFolder(parent) ? readdirSync(parent).filter((name) => matchesWildcard(pattern, name)) : [];
  return names.sort().flatMap((name) => expandStars(rest).map((tail) => join(parent, name, tail)));
}

/** A control repo, which stands for every environment, or a folder with one checkout per environment. */
export class ControlRepo {
  /** The path is absolute. */
  readonly folder: string;
  private readonly only: EnvironmentFolder | undefined;
  private readonly environments = new Map<string, EnvironmentFolder>();
  private readonly mentioned = new Map<string, boolean>();
  private files: string[] | undefined;

  constructor(folder: string) {
    if (!isFolder(folder)) throw new Error(`the control repo ${folder} is not a folder`);
    this.folder = resolve(folder);
    if (isEnvironment(folder)) {
      this.only = new EnvironmentFolder(resolve(folder));
      return;
    }
    for (const name of readdirSync(folder).filter((entry) => isEnvironment(join(folder, entry)))) {
      this.environments.set(name, new EnvironmentFolder(resolve(folder, name)));
    }
    if (this.environments.size === 0)
      throw new Error(`${folder} holds no environment.conf, and neither do its folders`);
  }

  /** Without an environment the agent chooses, and unless told otherwise it chooses production. */
  check(environment: string | undefined, className: string): ClassVerdict {
    const folder = this.only ?? this.environments.get(environment ?? 'production');
    if (folder) return folder.check(className);
    return environment === undefined
      ? { kind: 'unchecked', reason: 'in testing the agent chooses the environment' }
      : { kind: 'missing', reason: `the environment ${environment} has no folder` };
  }

  /** Whether the folder is one environment that stands for all. */
  get isOneEnvironment(): boolean {
    return this.only !== undefined;
  }

  /** Whether any file that a compile can read matches, in any environment. Comments count too. */
  mentions(pattern: RegExp): boolean {
    const environments = this.only ? [this.only] : [...this.environments.values()];
    this.files ??= readableFiles(
      environments.flatMap(({ folder, manifest, modulepath }) => [folder, manifest, ...modulepath]),
    );
    const key = String(pattern);
    // Unlike `test`, `search` keeps no position from one file to the next.
    const found = this.mentioned.get(key) ?? this.files.some((file) => textOf(file).search(pattern) >= 0);
    this.mentioned.set(key, found);
    return found;
  }
}
