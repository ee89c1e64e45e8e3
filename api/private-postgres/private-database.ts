import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Variables } from '../../io/variables.ts';
import { newSecret } from '../access/secrets.ts';
import { hasOtherReplicas } from '../store/cluster-admin.ts';
import { Cluster } from './cluster.ts';

export interface PrivateDatabase {
  folder: string;
  /** These variables point a server at the database. */
  env: Variables;
  psql: string;
  /** There is no token file if the user gave a token. */
  tokenFile: string | undefined;
  stop: () => Promise<void>;
}

/** The folder for the private cluster and for snapshots. */
export function dataFolder(env: Variables): string {
  if (env.ENCAPI_DATA_DIR) return resolve(env.ENCAPI_DATA_DIR);
  // Root's home is closed to the user that Postgres then runs as.
  if (process.getuid?.() === 0) return '/var/lib/encapi';
  return join(env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'encapi');
}

function readOrCreateToken(file: string): string {
  if (!existsSync(file)) writeFileSync(file, `${newSecret('')}\n`, { mode: 0o600 });
  return readFileSync(file, 'utf8').trim();
}

/** The database of `encapi serve` when none is configured. Its data and its token last from run to run. */
export async function startPrivateDatabase(env: Variables): Promise<PrivateDatabase> {
  const folder = dataFolder(env);
  const cluster = new Cluster(folder, env);
  await cluster.start();
  const tokenFile = env.ENCAPI_WRITE_TOKEN ? undefined : join(folder, 'write-token');
  return {
    folder,
    tokenFile,
    psql: join(cluster.binaries, 'psql'),
    env: {
      DATABASE_URL: await cluster.ensureDatabase('encapi'),
      LISTEN_ADDR: env.LISTEN_ADDR || '127.0.0.1:8000',
      ENCAPI_WRITE_TOKEN: tokenFile ? readOrCreateToken(tokenFile) : env.ENCAPI_WRITE_TOKEN,
    },
    stop: async () => {
      // A second `encapi serve`, even one that only fails to listen, must not stop the database of the first.
      if (!(await hasOtherReplicas(cluster.url('postgres')))) await cluster.stop();
    },
  };
}
