import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { basename, join, relative, resolve } from 'node:path';
import { matchesWildcard } from '../core/text/wildcard.ts';

export type ClassVerdict = { kind: 'found' } | { kind: 'missing' | 'unchecked'; reason: string };

function textOf(path: string): string {
  return existsSync(path) ? readFileSync(path, 'utf8') : '';
}

function isFolder(path: string): boolean {
  return statSync(path, { throwIfNoEntry: false })?.isDirectory() ?? false;
}

function isEnvironment(folder: string): boolean {
  return ['environment.conf', 'Puppetfile', 'manifests', 'modules', 'site'].some((name) =>
    existsSync(join(folder, name)),
  );
}

function declares(manifest: string, className: string): boolean {
  const code = textOf(manifest).replace(/^\s*#.*$|^\s*\/\*[\s\S]*?\*\//gm, '');
  return [...code.matchAll(/(?:^|[\s{}])class\s+(?:::)?([a-z][\w:]*)/g)].some(
    ([, name]) => name?.toLowerCase() === className,
  );
}

/** One Puppet environment on disk, searched as Puppet's autoloader does. */
class EnvironmentFolder {
  private readonly folder: string;
  private readonly modulepath: string[];
  private readonly fromPuppetfile: Set<string>;
  private readonly verdicts = new Map<string, ClassVerdict>();

  constructor(folder: string) {
    this.folder = folder;
    const setting = textOf(join(folder, 'environment.conf')).match(/^\s*modulepath\s*=\s*["']?([^"'#\r\n]*)/m)?.[1];
    this.modulepath = (setting ?? 'modules')
      .replaceAll(/\$environment\b/g, basename(folder))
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
    if (declares(join(this.folder, 'manifests', 'site.pp'), className)) return { kind: 'found' };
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
    if ([ownFile, ...steps.map((_step, depth) => manifest(depth))].some((file) => declares(file, className)))
      return { kind: 'found' };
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
  private readonly only: EnvironmentFolder | undefined;
  private readonly environments = new Map<string, EnvironmentFolder>();

  constructor(folder: string) {
    if (!isFolder(folder)) throw new Error(`the control repo ${folder} is not a folder`);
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
}
