import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { findPostgresBinaries } from '../../api/private-postgres/binaries.ts';
import { migrate } from '../../api/store/migrate.ts';
import { writeProviderMirror } from '../../io/provider-mirror.ts';
import { ROOT } from '../../scripts/project.ts';
import { createSandbox } from '../../scripts/sandbox.ts';

const MIRROR = join(ROOT, '.tools/providers');

/** Nothing that the shared cluster holds has to survive a crash. */
const QUICK_POSTGRES = [
  'fsync = off',
  'full_page_writes = off',
  'wal_level = minimal',
  'max_wal_senders = 0',
  'autovacuum = off',
  'jit = off',
  'max_connections = 300',
];

/** One cluster for the whole run, with a migrated database that each test clones. */
async function shareCluster(project) {
  if (!findPostgresBinaries(process.env)) return;
  const { cluster, remove } = await createSandbox(QUICK_POSTGRES);
  await migrate(await cluster.ensureDatabase('migrated'));
  project.provide('postgresUrl', cluster.url('postgres'));
  return remove;
}

/**
 * Every tofu command hashes the providers' programs, which takes a third of its time. So the tests get a mirror in which
 * each program is a short script that starts the real one.
 */
function shareMirror() {
  if (!existsSync(MIRROR) || !process.env.TF_CLI_CONFIG_FILE) return;
  const folder = mkdtempSync(join(tmpdir(), 'encapi-mirror-'));
  cpSync(MIRROR, folder, {
    recursive: true,
    filter(program, copy) {
      if (!/\/terraform-provider-\w+_v[^/]+$/.test(program)) return true;
      writeFileSync(copy, `#!/bin/sh\nexec '${program}' "$@"\n`, { mode: 0o755 });
      return false;
    },
  });
  writeProviderMirror(folder, false);
  const settings = readFileSync(process.env.TF_CLI_CONFIG_FILE, 'utf8').replace(/path = ".*"/, `path = "${folder}"`);
  process.env.TF_CLI_CONFIG_FILE = join(folder, 'tofu.rc');
  writeFileSync(process.env.TF_CLI_CONFIG_FILE, settings);
  return () => rmSync(folder, { recursive: true });
}

export default async function setup(project) {
  const cleanUps = [shareMirror(), await shareCluster(project)];
  return () => Promise.all(cleanUps.map((cleanUp) => cleanUp?.()));
}
