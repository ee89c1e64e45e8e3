import { sharedLayers } from '../../core/classify/layering.ts';
import { Groups } from '../../core/match/groups.ts';
import type { Group, Node } from '../../core/model/records.ts';
import type { FeedToken, Position } from '../store/feed.ts';
import { completedFeedRow, type FeedNode, type FeedRole } from '../store/feed-rows.ts';
import type { Installation, RetainedRow } from '../store/retained.ts';
import { type Rows, TABLES } from '../store/rows.ts';
import { type LoadedRecords, type RetainedToken, Update } from './loaded-records.ts';
import { BARE_ROLE, LoadedRole } from './loaded-role.ts';
import { type Late, Retained } from './retained.ts';

// A replica's records as the lines of a snapshot.

export const VERSION = 4;
/** Its nodes and roles lack the columns that schema 8 added, and each retained node has layers of its own. */
export const EARLIER_VERSION = 3;

/** States that the records at `position` were current at `confirmedAt`, in milliseconds since 1970. */
export interface Confirmation {
  position: Position;
  confirmedAt: number;
}

export interface Origin {
  database: string;
  /** The hosts and ports of the database. Version 3 lacks it. */
  address?: string;
}

export interface Header extends Confirmation, Origin {
  version: number;
  installation?: Installation | null;
  hasHeldNodes: boolean;
  tokens: FeedToken[];
  retainedTokens: RetainedToken[];
  late?: Late;
}

/** The lines after the header. Those of all roles and groups come before those of the nodes. */
export type Line =
  | [kind: 'role', name: string, ...row: FeedRole, stack?: string | null]
  | [kind: 'group', row: Rows['group']]
  | [kind: 'node', row: FeedNode]
  | [kind: 'retained', row: RetainedRow]
  | EarlierLine;

/** A retained node has its role and groups by their places among the lines of their kinds. */
type EarlierLine =
  | [kind: 'retainedRole', ...row: FeedRole]
  | [kind: 'retainedGroup', row: Rows['group']]
  | [kind: 'retainedNode', row: FeedNode, role: number, confirmedAt: number, existedAt: number, groups: number[]];

/** Copies the lists at once, because the records may change while the lines are being written. */
export function linesOf(start: Confirmation & Origin, records: LoadedRecords): Iterable<Header | Line> {
  const { installation, hasHeldNodes, retained, roles, groups } = records;
  const tokens = [...records.tokens.values(), ...records.revokedTokens];
  const retainedTokens = [...records.retainedTokens.values()];
  const nodes = [...records.nodes.values()];
  return (function* (): Generator<Header | Line> {
    yield { version: VERSION, ...start, installation, hasHeldNodes, tokens, retainedTokens, late: retained?.late };
    for (const [name, role] of roles) yield ['role', name, ...role.row, role.stack];
    for (const group of groups.all) yield ['group', TABLES.group.toRow(group)];
    for (const node of nodes) yield ['node', node.toRow()];
    for (const row of retained?.rows ?? []) yield ['retained', row];
  })();
}

function completed(row: FeedNode, role: LoadedRole | undefined, groups: Groups): FeedNode {
  return completedFeedRow(row, { groups, below: (node: Node) => sharedLayers(role?.values, groups.matching(node)) });
}

function fromEarlierLines(lines: EarlierLine[], current: Update): RetainedRow[] {
  const roles = lines.flatMap(([kind, ...row]) =>
    kind === 'retainedRole' ? [[row[0], row[1], row[2], null] as FeedRole] : [],
  );
  const groups: Group[] = lines.flatMap((line) => (line[0] === 'retainedGroup' ? TABLES.group.fromRow(line[1]) : []));
  const matching = new Groups(groups);
  const rows = new Map<string, RetainedRow>();
  for (const line of lines) {
    if (line[0] !== 'retainedNode') continue;
    const [, node, place, confirmed_at, , places] = line;
    const role = new LoadedRole(roles[place] ?? BARE_ROLE.row);
    const add = (row: Omit<RetainedRow, 'confirmed_at'>): unknown =>
      rows.set(`${row.kind} ${row.name}`, { ...row, confirmed_at } as RetainedRow);
    add({
      kind: 'node',
      name: node.certname,
      stack: node.stack,
      record: completed(node, role, matching),
      is_lost: true,
    });
    if (node.role)
      add({
        kind: 'role',
        name: node.role,
        stack: null,
        record: role.row,
        is_lost: !role.equals(current.roles?.get(node.role) ?? BARE_ROLE),
      });
    for (const group of places.flatMap((at) => groups[at] ?? [])) {
      const is_lost = !current.groups?.some(({ name }) => name === group.name);
      add({ kind: 'group', name: group.name, stack: group.stack, record: TABLES.group.toRow(group), is_lost });
    }
  }
  return [...rows.values()];
}

export function toUpdate(header: Header, lines: Iterable<Line>): Update {
  // No database has these triggers, so the first one that answers is read whole.
  const update = new Update({ ...header.position, triggers: '' }, true);
  const { hasHeldNodes, tokens, retainedTokens, installation = null } = header;
  const roles = new Map<string, LoadedRole>();
  const groups: Group[] = [];
  Object.assign(update, { hasHeldNodes, tokens, retainedTokens, installation, roles, groups });
  const retained: RetainedRow[] = [];
  const earlier: EarlierLine[] = [];
  let matching: Groups | undefined;
  for (const line of lines) {
    if (line[0] === 'role') roles.set(line[1], new LoadedRole([line[2], line[3], line[4], line[5] ?? null], line[6]));
    else if (line[0] === 'group') groups.push(TABLES.group.fromRow(line[1]));
    else if (line[0] === 'retained') retained.push(line[1]);
    else if (line[0] !== 'node') earlier.push(line);
    else if (header.version === VERSION) update.add(line[1]);
    else {
      matching ??= new Groups(groups);
      update.add(completed(line[1], roles.get(line[1].role ?? ''), matching));
    }
  }
  const rows = [...retained, ...fromEarlierLines(earlier, update)];
  const rewritten = { node: [], role: [], group: [] };
  const late = { from: header.position.committedAt, isMerged: true, node: [], group: [], rewritten, ...header.late };
  if (rows.length > 0) update.retained = new Retained(rows, late, groups);
  update.hasHeldNodes ||= rows.length > 0;
  return update;
}
