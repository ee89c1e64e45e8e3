import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import type { Variables } from '../../io/variables.ts';

/** Packages put one folder for each major version in these places, and start its name with this prefix. */
const VERSIONED_HOMES = [
  ['/usr/lib/postgresql', ''],
  ['/usr', 'pgsql-'],
  ['/opt/homebrew/opt', 'postgresql'],
  ['/usr/local/opt', 'postgresql'],
] as const;

function majorVersion(folder: string): string | undefined {
  return execFileSync(join(folder, 'pg_ctl'), ['--version'], { encoding: 'utf8' }).match(/\d+/)?.[0];
}

/** Finds the folder with `initdb` and `pg_ctl`. An existing cluster needs the `major` version that made it. */
export function findPostgresBinaries(env: Variables, major?: string): string | undefined {
  const packaged = VERSIONED_HOMES.filter(([home]) => existsSync(home)).flatMap(([home, prefix]) =>
    readdirSync(home)
      .filter((name) => name.startsWith(prefix))
      .sort((a, b) => b.localeCompare(a, 'en', { numeric: true }))
      .map((name) => join(home, name, 'bin')),
  );
  const candidates = env.ENCAPI_PG_BIN ? [env.ENCAPI_PG_BIN] : [...(env.PATH ?? '').split(delimiter), ...packaged];
  return candidates
    .filter((folder) => existsSync(join(folder, 'pg_ctl')))
    .map((folder) => dirname(realpathSync(join(folder, 'pg_ctl'))))
    .find((folder) => existsSync(join(folder, 'initdb')) && (major === undefined || majorVersion(folder) === major));
}
