import { hash } from 'node:crypto';
import { existsSync, statSync } from 'node:fs';
import { access, constants, mkdir, readFile, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import type { FastifyBaseLogger } from 'fastify';
import { messageOf } from '../../core/errors/message.ts';
import { quote } from '../../core/text/display.ts';
import { parseDatabaseUrl } from '../store/database-url.ts';
import { readInstallation } from '../store/retained.ts';
import type { Db } from '../store/tables.ts';
import { readChecksummed, removeOldDrafts, writeChecksummed } from './checksummed-file.ts';
import { type Follower, samePosition } from './follower.ts';
import type { FactsLine } from './loaded-facts.ts';
import type { LoadedRecords } from './loaded-records.ts';
import {
  type Confirmation,
  EARLIER_VERSION,
  type Header,
  type Line,
  linesOf,
  type Origin,
  toUpdate,
  VERSION,
} from './snapshot-lines.ts';

/** A copy from further in the future means that the clock is wrong, and so its age is unknown. */
const CLOCK_SKEW_MS = 60_000;
const RECORDS = 'estate.snapshot';
const CONFIRMATION = 'confirmed';
const FACTS = 'facts.snapshot';
/** In a large estate some fact is always changing, so their file is written at most this often. */
const FACTS_GAP_MS = 30_000;

export interface SnapshotSettings {
  databaseUrl: string;
  /** Without it, each database has a folder of its own under `dataDir`. */
  snapshotDir: string | undefined;
  dataDir: string;
  listen: { host: string | undefined; port: number };
}

function shortHash(value: object): string {
  return hash('sha256', JSON.stringify(value)).slice(0, 16);
}

function originOf(databaseUrl: string): Origin {
  const { hosts, database } = parseDatabaseUrl(databaseUrl);
  const places = hosts.map(
    ({ host, connectionString }) => `${host}:${new URL(connectionString).searchParams.get('port')}`,
  );
  return { database, address: places.sort().join() };
}

function latestFirst(a: string, b: string): number {
  return statSync(b).mtimeMs - statSync(a).mtimeMs;
}

async function lastConfirmation(folder: string, header: Header): Promise<number> {
  const [later] = (await readChecksummed(join(folder, CONFIRMATION)).catch(() => [])) as Iterable<Confirmation>;
  return later && samePosition(later.position, header.position) ? later.confirmedAt : header.confirmedAt;
}

/**
 * A replica's copy of its records on its disk. The copy is written after each change. A second, small
 * file says until when the database confirmed it, so that records that never change do not look old.
 */
export class Snapshot {
  /** Whether the last attempt to write failed. */
  failing = false;
  /** Beside the default folders, it names the one that was last written by a server with this listening address. */
  private readonly lastUsedFile: string | undefined;
  private saved: Confirmation | undefined;
  private savedFacts = { changes: 0, at: Number.NEGATIVE_INFINITY };
  private readonly folder: string;
  private readonly origin: Origin;

  constructor(
    { databaseUrl, snapshotDir, dataDir, listen }: SnapshotSettings,
    private readonly db: Db,
    private readonly follower: Follower,
  ) {
    this.origin = originOf(databaseUrl);
    this.folder = snapshotDir ?? join(dataDir, 'snapshots', shortHash(this.origin));
    this.lastUsedFile = snapshotDir ? undefined : join(dataDir, 'snapshots', `last-of-${shortHash(listen)}`);
  }

  /** Gives the follower the copy to start from, if there is a sound one. Fails if the default folder could keep none. */
  async restore(log: FastifyBaseLogger): Promise<void> {
    if (this.lastUsedFile) await this.requireFolder();
    const lastUsed = this.lastUsedFile && (await readFile(this.lastUsedFile, 'utf8').catch(() => ''));
    // The database may be a backup of the one that this replica followed last, at another address.
    const folders = new Set([...(lastUsed ? [join(dirname(this.folder), lastUsed)] : []), this.folder]);
    for (const folder of [...folders].filter((its) => existsSync(join(its, RECORDS))).sort(latestFirst)) {
      try {
        return await this.startFrom(folder, log);
      } catch (error) {
        log.warn({ file: join(folder, RECORDS), reason: messageOf(error) }, 'snapshot ignored');
      }
    }
  }

  private async startFrom(folder: string, log: FastifyBaseLogger): Promise<void> {
    const lines = await readChecksummed(join(folder, RECORDS));
    const header = lines.next().value as Header;
    if (header.version !== VERSION && header.version !== EARLIER_VERSION)
      throw new Error(`it has version ${header.version}, and this encapi reads ${VERSION}`);
    if (!(await this.isOwn(header)))
      throw new Error(`it is of the database ${quote(header.database)}, at ${header.address}`);
    const confirmedAt = await lastConfirmation(folder, header);
    if (confirmedAt > Date.now() + CLOCK_SKEW_MS) throw new Error('it is from the future; is the clock right?');
    const update = toUpdate(header, lines as Iterable<Line>);
    this.follower.startFrom(update, confirmedAt);
    // Without the file, the lookups that need a last known fact fail until the database is back.
    this.follower.facts.restore((await readChecksummed(join(folder, FACTS)).catch(() => [])) as Iterable<FactsLine>);
    log.info({ folder, nodes: update.nodes.size, confirmedAt: new Date(confirmedAt) }, 'snapshot loaded');
  }

  private async makeFolder(): Promise<void> {
    // The folders above may also hold the private cluster, which another user has to reach.
    await mkdir(dirname(this.folder), { recursive: true });
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
  }

  private async requireFolder(): Promise<void> {
    try {
      await this.makeFolder();
      await access(this.folder, constants.W_OK);
    } catch (error) {
      throw new Error(
        `cannot keep a snapshot, which protects the nodes if the database is lost: ${messageOf(error)}; ` +
          'set ENCAPI_DATA_DIR to a folder that this user can write',
      );
    }
  }

  /** Writes whatever is newer than the files. Calls must not overlap. */
  async save(isLast = false): Promise<void> {
    const { records, confirmedAt, hasFollowed } = this.follower;
    const { position } = records;
    if (!hasFollowed || !position) return;
    const confirmation = { position, confirmedAt };
    try {
      await this.saveFacts(isLast);
      if (confirmedAt === this.saved?.confirmedAt) return;
      if (samePosition(position, this.saved?.position) && existsSync(join(this.folder, RECORDS))) {
        await writeChecksummed(join(this.folder, CONFIRMATION), [confirmation], false);
      } else {
        await this.saveRecords(confirmation, records);
      }
      if (this.lastUsedFile && !this.saved) await writeFile(this.lastUsedFile, basename(this.folder));
      this.saved = confirmation;
      this.failing = false;
    } catch (error) {
      this.failing = true;
      throw error;
    }
  }

  private async saveFacts(isLast: boolean): Promise<void> {
    const { facts } = this.follower;
    const { changes } = facts;
    if (changes === this.savedFacts.changes || (!isLast && performance.now() - this.savedFacts.at < FACTS_GAP_MS))
      return;
    await this.makeFolder();
    await writeChecksummed(join(this.folder, FACTS), facts.lines(), true);
    this.savedFacts = { changes, at: performance.now() };
  }

  private async saveRecords(confirmation: Confirmation, records: LoadedRecords): Promise<void> {
    const lines = linesOf({ ...this.origin, ...confirmation }, records);
    await this.makeFolder();
    await removeOldDrafts(this.folder);
    await writeChecksummed(join(this.folder, RECORDS), lines, true);
  }

  /** A copy from another address counts only if the database says that it is of the same installation. */
  private async isOwn({ database, address = this.origin.address, installation }: Header): Promise<boolean> {
    if (database === this.origin.database && address === this.origin.address) return true;
    const stored = await readInstallation(this.db).catch(() => null);
    return stored !== null && stored.id === installation?.id;
  }
}
