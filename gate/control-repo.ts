import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { join, relative, resolve } from 'node:path';
import { matchesWildcard } from '../core/text/wildcard.ts';
import { DEFAULT_ENVIRONMENT } from './catalogs/compilers.ts';
import { declaredClasses } from './declared-classes.ts';

export type ClassVerdict = { kind: 'found' } | { kind: 'missing' | 'unchecked'; reason: string };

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
  private readonly manifest: string;
  private readonly modulepath: string[];
  private readonly fromPuppetfile: Set<string>;
  private readonly verdicts = new Map<string, ClassVerdict>();
  private fromManifest: Set<string> | undefined;

  constructor(readonly folder: string) {
    this.manifest = resolve(folder, settingOf(folder, 'manifest') ?? 'manifests');
    this.modulepath = (settingOf(folder, 'modulepath') ?? 'modules')
      .split(':')
      .map((entry) => entry.trim())
      // Only Puppet knows where $basemodulepath lies.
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

/** One checkout of a control repo, or a folder with a checkout for each environment. */
export class ControlRepo {
  /** The path is absolute. */
  readonly folder: string;
  readonly isOneCheckout: boolean;
  private readonly environments = new Map<string, EnvironmentFolder>();

  /** One checkout is the code of the environments that `names` has. */
  constructor(folder: string, names?: string[]) {
    if (!isFolder(folder)) throw new Error(`the control repo ${folder} is not a folder`);
    this.folder = resolve(folder);
    this.isOneCheckout = isEnvironment(folder);
    if (this.isOneCheckout) {
      const checkout = new EnvironmentFolder(this.folder);
      for (const name of names ?? [DEFAULT_ENVIRONMENT]) this.environments.set(name, checkout);
      return;
    }
    for (const name of readdirSync(folder).filter((entry) => isEnvironment(join(folder, entry)))) {
      this.environments.set(name, new EnvironmentFolder(resolve(folder, name)));
    }
    if (this.environments.size === 0)
      throw new Error(`${folder} holds no environment.conf, and neither do its folders`);
    if (names) throw new Error(`${folder} has a folder for each environment, so leave --repo-environment out`);
  }

  get environmentNames(): string[] {
    return [...this.environments.keys()];
  }

  /** The folders of the environments. */
  get folders(): string[] {
    return Array.from(this.environments.values(), ({ folder }) => folder);
  }

  /** Whether an agent could have another environment than the default one to choose. */
  get mayLeaveChoice(): boolean {
    return this.isOneCheckout || this.environmentNames.some((name) => name !== DEFAULT_ENVIRONMENT);
  }

  /** A folder of environments also shows that one does not exist. One checkout says nothing of the others. */
  canJudge(environment: string): boolean {
    return !this.isOneCheckout || this.environments.has(environment);
  }

  /** The environment in which to look for a class of a host in `environment`, if there is any. */
  searchedFor(environment: string | undefined): string | undefined {
    const name = environment ?? DEFAULT_ENVIRONMENT;
    if (this.environments.has(name)) return name;
    return this.isOneCheckout ? this.environmentNames[0] : undefined;
  }

  /** Searches the files as Puppet's autoloader would. Without an environment the agent chooses the default one. */
  check(environment: string | undefined, className: string): ClassVerdict {
    const folder = this.environments.get(this.searchedFor(environment) ?? '');
    if (folder) return folder.check(className);
    return environment === undefined
      ? { kind: 'unchecked', reason: 'in testing the agent chooses the environment' }
      : { kind: 'missing', reason: `the environment ${environment} has no folder` };
  }
}
