import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import type { FastifyBaseLogger } from 'fastify';
import { sharedLayers } from '../../core/classify/layering.ts';
import { messageOf } from '../../core/errors/message.ts';
import { Groups } from '../../core/match/groups.ts';
import type { Group, Node } from '../../core/model/records.ts';
import { quote } from '../../core/text/display.ts';
import type { FeedToken, Position } from '../store/feed.ts';
import { completedFeedRow, type FeedNode, type FeedRole } from '../store/feed-rows.ts';
import { type Rows, TABLES } from '../store/rows.ts';
import { readChecksummed, removeOldDrafts, writeChecksummed } from './checksummed-file.ts';
import { type Follower, samePosition } from './follower.ts';
import { LoadedNode } from './loaded-node.ts';
import { type LoadedRecords, type RetainedToken, Update } from './loaded-records.ts';
import { BARE_ROLE, LoadedRole } from './loaded-role.ts';

const VERSION = 4;
/** Its nodes and roles lack the columns that schema 8 added. */
const EARLIER_VERSION = 3;
/** A copy from further in the future means that the clock is wrong, and so its age is unknown. */
const CLOCK_SKEW_MS = 60_000;

/** States that the records at `position` were current at `confirmedAt`, in milliseconds since 1970. */
interface Confirmation {
  position: Position;
  confirmedAt: number;
}

interface Header extends Confirmation {
  version: number;
  database: string;
  hasHeldNodes: boolean;
  tokens: FeedToken[];
  retainedTokens: RetainedToken[];
}

/** The lines after the header. A retained node has its role and groups by their places among the lines of their kinds. */
type Line =
  | [kind: 'role', name: string, ...row: FeedRole]
  | [kind: 'group' | 'retainedGroup', row: Rows['group']]
  | [kind: 'node', row: FeedNode]
  | [kind: 'retainedRole', ...row: FeedRole]
  | [kind: 'retainedNode', row: FeedNode, role: number, confirmedAt: number, existedAt: number, groups: number[]];

function placesOf<Item>(items: Item[]): Map<Item, number> {
  return new Map(Array.from(new Set(items), (item, place) => [item, place]));
}

/** Copies the lists at once, because the records may change while the lines are being written. */
function linesOf(header: Header, records: LoadedRecords): Iterable<Header | Line> {
  const roles = [...records.roles];
  const groups = records.groups.all;
  const nodes = [...records.nodes.values()];
  const retained = [...records.retainedNodes.values()];
  return (function* (): Generator<Header | Line> {
    yield header;
    for (const [name, role] of roles) yield ['role', name, ...role.row];
    for (const group of groups) yield ['group', TABLES.group.toRow(group)];
    for (const node of nodes) yield ['node', node.toRow()];
    const rolePlaces = placesOf(retained.map(({ role }) => role));
    const groupPlaces = placesOf(retained.flatMap((held) => held.groups));
    for (const { row } of rolePlaces.keys()) yield ['retainedRole', ...row];
    for (const group of groupPlaces.keys()) yield ['retainedGroup', TABLES.group.toRow(group)];
    for (const held of retained) {
      const places = held.groups.flatMap((group) => groupPlaces.get(group) ?? []);
      yield [
        'retainedNode',
        held.node.toRow(),
        rolePlaces.get(held.role) ?? 0,
        held.confirmedAt,
        held.existedAt,
        places,
      ];
    }
  })();
}

function toUpdate(header: Header, lines: Iterable<Line>): Update {
  // No database has these triggers, so the first one that answers is read whole.
  const update = new Update({ ...header.position, triggers: '' }, true);
  const retainedRoles: LoadedRole[] = [];
  const retainedGroups: Group[] = [];
  update.hasHeldNodes = header.hasHeldNodes;
  update.tokens = { live: header.tokens, retained: header.retainedTokens };
  update.roles = new Map();
  update.groups = [];
  // The lines of all groups come before those of the nodes.
  let groupsOnceRead: Groups | undefined;
  const allGroups = (): Groups => {
    groupsOnceRead ??= new Groups(update.groups ?? []);
    return groupsOnceRead;
  };
  const matching = (node: Node): Group[] => allGroups().matching(node);
  const completed = (row: FeedNode, role: LoadedRole | undefined, groupsOf: (node: Node) => Group[]): FeedNode =>
    header.version === VERSION
      ? row
      : completedFeedRow(row, { groups: allGroups(), below: (node) => sharedLayers(role?.values, groupsOf(node)) });
  for (const line of lines) {
    if (line[0] === 'role') update.roles.set(line[1], new LoadedRole([line[2], line[3], line[4], line[5] ?? null]));
    else if (line[0] === 'group') update.groups.push(TABLES.group.fromRow(line[1]));
    else if (line[0] === 'retainedGroup') retainedGroups.push(TABLES.group.fromRow(line[1]));
    else if (line[0] === 'node') update.add(completed(line[1], update.roles.get(line[1].role ?? ''), matching));
    else if (line[0] === 'retainedRole')
      retainedRoles.push(new LoadedRole([line[1], line[2], line[3], line[4] ?? null]));
    else if (line[0] === 'retainedNode') {
      const [, row, place, confirmedAt, existedAt, places] = line;
      const groups = places.flatMap((at) => retainedGroups[at] ?? []);
      const role = retainedRoles[place] ?? BARE_ROLE;
      const node = new LoadedNode(
        completed(row, role, () => groups),
        update.share,
      );
      update.retain({ node, role, groups, confirmedAt, existedAt });
    }
  }
  return update;
}

/**
 * A replica's copy of its records in ENCAPI_SNAPSHOT_DIR. The copy is written after each change. A second, small
 * file says until when the database confirmed it, so that records that never change do not look old.
 */
export class Snapshot {
  /** Whether the last attempt to write failed. */
  failing = false;
  private readonly recordsFile: string;
  private readonly confirmationFile: string;
  private saved: Confirmation | undefined;

  constructor(
    private readonly folder: string,
    private readonly database: string,
    private readonly follower: Follower,
  ) {
    this.recordsFile = join(folder, 'estate.snapshot');
    this.confirmationFile = join(folder, 'confirmed');
  }

  /** Gives the follower the copy to start from, if there is a sound one. */
  async restore(log: FastifyBaseLogger): Promise<void> {
    if (!existsSync(this.recordsFile)) return;
    try {
      const lines = await readChecksummed(this.recordsFile);
      const header = lines.next().value as Header;
      if (header.version !== VERSION && header.version !== EARLIER_VERSION)
        throw new Error(`it has version ${header.version}, and this encapi reads ${VERSION}`);
      if (header.database !== this.database) throw new Error(`it is of the database ${quote(header.database)}`);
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
    const header: Header = {
      version: VERSION,
      database: this.database,
      ...confirmation,
      hasHeldNodes: records.hasHeldNodes,
      tokens: [...records.tokens.values()],
      retainedTokens: [...records.retainedTokens.values()],
    };
    const lines = linesOf(header, records);
    await mkdir(this.folder, { recursive: true, mode: 0o700 });
    await removeOldDrafts(this.folder);
    await writeChecksummed(this.recordsFile, lines, true);
  }

  private async lastConfirmation(header: Header): Promise<number> {
    const [later] = (await readChecksummed(this.confirmationFile).catch(() => [])) as Iterable<Confirmation>;
    return later && samePosition(later.position, header.position) ? later.confirmedAt : header.confirmedAt;
  }
}
