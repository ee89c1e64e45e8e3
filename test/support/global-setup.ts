import { findPostgresBinaries } from '../../api/private-postgres/binaries.ts';
import { migrate } from '../../api/store/migrate.ts';
import { createSandbox } from '../../scripts/sandbox.ts';

/** One cluster for the whole run, with a migrated database that each test clones. */
export default async function setup(project) {
  if (!findPostgresBinaries(process.env)) return;
  const { cluster, remove } = await createSandbox(['fsync = off', 'max_connections = 300']);
  await migrate(await cluster.ensureDatabase('migrated'));
  project.provide('postgresUrl', cluster.url('postgres'));
  return remove;
}
