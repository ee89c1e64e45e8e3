import { execFile, execFileSync } from 'node:child_process';
import {
  appendFileSync,
  chmodSync,
  chownSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  statSync,
} from 'node:fs';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { messageOf } from '../../core/errors/message.ts';
import type { Variables } from '../../io/variables.ts';
import { createDatabaseIfMissing, queryOnce } from '../store/cluster-admin.ts';
import { findPostgresBinaries } from './binaries.ts';

const SUPERUSER = 'encapi';
const INITDB_OPTIONS = ['--auth-local=trust', '--auth-host=reject', '--encoding=UTF8', '--locale=C'];
/** The kernel allows about 100 bytes for a socket's whole path. */
const LONGEST_SOCKET_FOLDER = 85;

interface Account {
  uid: number;
  gid: number;
}

/** Postgres refuses to run as root. */
function unprivilegedAccount(): Account | undefined {
  if (process.getuid?.() !== 0) return undefined;
  const name = /^postgres:/m.test(readFileSync('/etc/passwd', 'utf8')) ? 'postgres' : 'nobody';
  const id = (flag: string): number => Number(execFileSync('id', [flag, name], { encoding: 'utf8' }));
  return { uid: id('-u'), gid: id('-g') };
}

/**
 * A Postgres cluster in a folder of its own. It has no TCP port, and its socket lies in a folder that
 * only its owner can enter, which is what closes it to other local users.
 */
export class Cluster {
  readonly binaries: string;
  readonly dataDir: string;
  private readonly account = unprivilegedAccount();

  constructor(folder: string, env: Variables) {
    this.dataDir = resolve(folder, 'postgres');
    const major = this.exists() ? readFileSync(join(this.dataDir, 'PG_VERSION'), 'utf8').trim() : undefined;
    const binaries = findPostgresBinaries(env, major);
    if (!binaries) {
      const wanted = major ? `Postgres ${major}, which made ${this.dataDir},` : 'Postgres';
      throw new Error(
        `${wanted} was not found. Install it (apt-get install postgresql), or set ENCAPI_PG_BIN or DATABASE_URL`,
      );
    }
    this.binaries = binaries;
    mkdirSync(this.dataDir, { recursive: true, mode: 0o711 });
    if (this.account) chmodSync(folder, statSync(folder).mode | 0o011);
    this.keepPrivate(this.dataDir);
  }

  /** Starts the cluster, unless it has outlived an earlier process and still runs. */
  async start(settings: string[] = []): Promise<void> {
    if (!this.exists()) {
      await this.run('initdb', ['-D', this.dataDir, '-U', SUPERUSER, ...INITDB_OPTIONS]);
      appendFileSync(join(this.dataDir, 'postgresql.conf'), ["listen_addresses = ''", ...settings, ''].join('\n'));
    }
    if (await this.isRunning()) return;
    const beside = resolve(this.dataDir, '../socket');
    const fits = Buffer.byteLength(beside) <= LONGEST_SOCKET_FOLDER && !/[,"]/.test(beside);
    if (fits) mkdirSync(beside, { recursive: true, mode: 0o700 });
    const sockets = this.keepPrivate(fits ? beside : mkdtempSync('/tmp/encapi-socket-'));
    const log = join(this.dataDir, 'server.log');
    // pg_ctl hands -o to a shell. A variable keeps the folder's name out of that command.
    await this.run('pg_ctl', ['start', '-w', '-D', '.', '-l', 'server.log', '-o', '-k "$ENCAPI_SOCKETS"'], {
      ENCAPI_SOCKETS: sockets,
    }).catch((error) => {
      const lastLines = existsSync(log) ? readFileSync(log, 'utf8').trim().split('\n').slice(-3) : [messageOf(error)];
      throw new Error([`Postgres did not start; see ${log}`, ...lastLines].join('\n'));
    });
  }

  async stop(mode: 'fast' | 'immediate' = 'fast'): Promise<void> {
    await this.run('pg_ctl', ['stop', '-w', '-D', this.dataDir, '-m', mode]);
  }

  /** The URL comes from the file `postmaster.pid`, so the cluster must be running. */
  url(database: string): string {
    const [, , , port, socketFolder = ''] = readFileSync(join(this.dataDir, 'postmaster.pid'), 'utf8').split('\n');
    return `postgres://${SUPERUSER}@localhost:${port}/${database}?host=${encodeURIComponent(socketFolder).replaceAll('%2F', '/')}`;
  }

  query<Row extends object>(text: string, values?: unknown[]): Promise<Row[]> {
    return queryOnce(this.url('postgres'), text, values);
  }

  /** Creates the database if it is missing, and returns its URL. */
  async ensureDatabase(name: string): Promise<string> {
    await createDatabaseIfMissing(this.url('postgres'), name);
    return this.url(name);
  }

  /** Runs one of Postgres's programs as the cluster's owner, without the caller's PG* variables. */
  async run(program: string, args: string[], env: Variables = {}): Promise<void> {
    const options = { ...this.account, cwd: this.dataDir, env: { PATH: process.env.PATH, LC_ALL: 'C', ...env } };
    try {
      await promisify(execFile)(join(this.binaries, program), args, options);
    } catch (error) {
      if (!this.account || !/EACCES|Permission denied/.test(messageOf(error))) throw error;
      const places = `${this.dataDir} and ${this.binaries}`;
      throw new Error(
        `Postgres runs as an ordinary user, who must be able to reach ${places}; set ENCAPI_DATA_DIR or ENCAPI_PG_BIN`,
      );
    }
  }

  private isRunning(): Promise<boolean> {
    return this.run('pg_ctl', ['status', '-D', this.dataDir]).then(
      () => true,
      () => false,
    );
  }

  private exists(): boolean {
    return existsSync(join(this.dataDir, 'PG_VERSION'));
  }

  private keepPrivate(folder: string): string {
    chmodSync(folder, 0o700);
    if (this.account) chownSync(folder, this.account.uid, this.account.gid);
    return folder;
  }
}
