import { mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { PROVIDER_PLATFORMS, PROVIDER_SOURCE, providerFiles, providerVersion } from './provider-package.ts';

// Writes the provider as a filesystem mirror.

/** A provider that is running keeps the file that it has opened. */
function replaceFile(path: string, bytes: Buffer, mode: number, temporary: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(temporary, bytes, { mode });
  renameSync(temporary, path);
}

/** With `standalone`, the mirror also gets this Node.js, where provider/launcher.sh looks for it. */
export function writeProviderMirror(folder: string, standalone: boolean): void {
  if (
    standalone &&
    Object.entries(process.config.variables).some(
      ([name, value]) => name.startsWith('node_shared') && String(value) === 'true',
    )
  ) {
    throw new Error(
      "this Node.js needs shared libraries that a runner may lack; run the command with the Node.js project's own build",
    );
  }
  const temporary = join(folder, `.encapi-${process.pid}`);
  for (const { name, bytes, mode } of providerFiles()) {
    for (const platform of PROVIDER_PLATFORMS)
      replaceFile(join(folder, PROVIDER_SOURCE, providerVersion(), platform, name), bytes, mode, temporary);
  }
  const platform = `${process.platform}_${process.arch.replace('x64', 'amd64')}`;
  if (standalone)
    replaceFile(join(folder, `encapi-node-${platform}`), readFileSync(process.execPath), 0o755, temporary);
}
