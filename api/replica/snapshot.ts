import { hash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import type { FastifyBaseLogger } from 'fastify';
import { messageOf } from '../../core/errors/message.ts';
import { quote } from '../../core/text/display.ts';
import { parseDatabaseUrl } from '../store/database-url.ts';
import { readInstallation } from '../store/retained.ts';
import type { Db } from '../store/tables.ts';
import { readChecksummed, removeOldDrafts, writeChecksummed } from './checksummed-file.ts';
import { type Follower, samePosition } from './follower.ts';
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

export interface SnapshotSettings {
  databaseUrl: string;
  /** Without it, each database has a folder of its own under `dataDir`. */
  snapshotDir: string | undefined;
  dataDir: string;
}

function originOf(databaseUrl: string): Origin {
  const { hosts, database } = parseDatabaseUrl(databaseUrl);
  const places = hosts.map(
    ({ host, connectionString }) => `${host}:${new URL(connectionString).searchParams.get('port')}`,
  );
  return { database, address: places.sort().join() };
}

/**
 * A replica's copy of its records on its disk. The copy is written after each change. A second, small
 * file says until when the database confirmed it, so that records that never change do not look old.
 */
export class Snapshot {
  /** Whether the last attempt to write failed. */
  failing = false;
  private readonly recordsFile: string;
  private readonly confirmationFile: string;
  private saved: Confirmation | undefined;
  private readonly folder: string;
  private readonly origin: Origin;

  constructor(
    { databaseUrl, snapshotDir, dataDir }: SnapshotSettings,
    private readonly db: Db,
    private readonly follower: Follower,
  ) {
    this.origin = originOf(databaseUrl);
    this.folder = snapshotDir ?? join(dataDir, 'snapshots', hash('sha256', JSON.stringify(this.origin)).slice(0, 16));
    this.recordsFile = join(this.folder, 'estate.snapshot');
    this.confirmationFile = join(this.folder, 'confirmed');
  }

  /** Gives the follower the copy to start from, if there is a sound one. */
  async restore(log: FastifyBaseLogger): Promise<void> {
    if (!existsSync(this.recordsFile)) return;
    try {
      const lines = await readChecksummed(this.recordsFile);
      const header = lines.next().value as Header;
      if (header.version !== VERSION && header.version !== EARLIER_VERSION)
        throw new Error(`it has version ${header.version}, and this encapi reads ${VERSION}`);
      if (!(await this.isOwn(header)))
        throw new Error(`it is of the database ${quote(header.database)}, at ${header.address}`);
      const confirmedAt = await this.lastConfirmation(header);
      if (confirmedAt > Date.now() + CLOCK_SKEW_MS) throw new Error('it is from the future; is the clock right?');
      const update = toUpdate(header, lines as Iterable<Line>);
      this.follower.startFrom(update, confirmedAt);
      log.info({ nodes: update.nodes.size, confirmedAt: new Date(confirmedAt) }, 'snapshot loaded');
    } catch (error) {
      log.warn({ file: this.recordsFile, reason: messageOf(error) }, 'snapshot ignored');
    }
  }

  /** Writes whatever is newer than the files. Calls must not overlap. */
  async save(): Promise<void> {
    const { records, confirmedAt, hasFollowed } = this.follower;
    const { position } = records;
    if (!hasFollowed || !position || confirmedAt === this.saved?.confirmedAt) return;
    const confirmation = { position, confirmedAt };
    try {
      if (samePosition(position, this.saved?.position) && existsSync(this.recordsFile)) {
        await writeChecksummed(this.confirmationFile, [confirmation], false);
      } else {
        await this.saveRecords(confirmation, records);
      }
      this.saved = confirmation;
      this.failing = false;
    } catch (error) {
      this.failing = true;
      throw error;
    }
  }

  private async saveRecords(confirmation: Confirmation, records: LoadedRecords): Promise<void> {
    const lines = linesOf({ ...this.origin, ...confirmation }, records);
    // The folders above may also hold the private cluster, which another user has to reach.
    await mkdir(dirname(this.folder), { recursive: true });
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    await removeOldDrafts(this.folder);
    await writeChecksummed(this.recordsFile, lines, true);
  }

  /** A copy from another address counts only if the database says that it is of the same installation. */
  private async isOwn({ database, address = this.origin.address, installation }: Header): Promise<boolean> {
    if (database === this.origin.database && address === this.origin.address) return true;
    const stored = await readInstallation(this.db).catch(() => null);
    return stored !== null && stored.id === installation?.id;
  }

  private async lastConfirmation(header: Header): Promise<number> {
    const [later] = (await readChecksummed(this.confirmationFile).catch(() => [])) as Iterable<Confirmation>;
    return later && samePosition(later.position, header.position) ? later.confirmedAt : header.confirmedAt;
  }
}
