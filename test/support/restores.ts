import { join } from 'node:path';
import { run } from '../../scripts/sandbox.ts';
import { dump } from './database.ts';
import { scratch } from './files.ts';
import { postgresProgram } from './programs.ts';

/**
 * Restores a backup of `source` over the database `url`, with `--clean --if-exists`. By default both programs go on past
 * the objects that they cannot drop, so their exit code says nothing here.
 */
export async function restoreOver(url, source, program) {
  if (program === 'psql') return run(postgresProgram('psql'), ['-X', '-q', url], { input: await dump(source) });
  const archive = join(scratch(), 'backup');
  await dump(source, ['--format=custom', `--file=${archive}`]);
  return run(postgresProgram('pg_restore'), ['--clean', '--if-exists', `--dbname=${url}`, archive]);
}
