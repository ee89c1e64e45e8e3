import { sql } from 'kysely';
import type { Node } from '../../core/model/records.ts';
import type { NodeFilter } from '../../core/schemas/records.ts';
import { readGroups } from './groups.ts';
import { fromNodes, nodesMatching } from './nodes.ts';
import type { NodeRow } from './rows.ts';
import { nodeFromRow, ROLE, TABLES } from './rows.ts';
import type { AskingHost, Db, OverrideRow } from './tables.ts';

// What the console asks of the database.

export interface NodeCount {
  role: string;
  environment: string;
  nodes: number;
}

export interface Excerpt<Row> {
  rows: Row[];
  total: number;
}

const COUNT = sql<number>`count(*)`;
const EXCERPT_ROWS = 10;

export function countByRoleAndEnvironment(db: Db): Promise<NodeCount[]> {
  return db
    .selectFrom('nodes')
    .select([ROLE.as('role'), 'environment', COUNT.as('nodes')])
    .groupBy(['role', 'environment'])
    .execute();
}

export async function countAsked(db: Db): Promise<number> {
  const query = db.selectFrom('audit.last_seen').select(COUNT.as('asked')).where('last_asked', 'is not', null);
  return (await query.executeTakeFirstOrThrow()).asked;
}

export async function askingHosts(
  db: Db,
  view: 'audit.unknown_hosts' | 'audit.fallback_hosts' | 'audit.admitted_hosts',
): Promise<Excerpt<AskingHost> & { recent: number }> {
  const rows = await db
    .selectFrom(view)
    .selectAll()
    .select(sql<number>`count(*) over ()`.as('total'))
    .select(sql<number>`count(*) filter (where last_asked > now() - interval '1 day') over ()`.as('recent'))
    .orderBy('last_asked', 'desc')
    .limit(EXCERPT_ROWS)
    .execute();
  return { rows, total: rows[0]?.total ?? 0, recent: rows[0]?.recent ?? 0 };
}

/** Nothing unless some group admits hosts. */
export async function admittedHosts(db: Db): Promise<Excerpt<AskingHost> | undefined> {
  return (await readGroups(db)).admitsAny ? askingHosts(db, 'audit.admitted_hosts') : undefined;
}

export async function currentOverrides(db: Db): Promise<Excerpt<OverrideRow>> {
  const rows = await db
    .selectFrom('audit.overrides')
    .selectAll()
    .select(sql<number>`count(*) over ()`.as('total'))
    .orderBy('until')
    .orderBy('certname')
    .limit(5 * EXCERPT_ROWS)
    .execute();
  return { rows, total: rows[0]?.total ?? 0 };
}

export async function stackNames(db: Db): Promise<string[]> {
  const rows = await db.selectFrom('nodes').select('stack').distinct().orderBy('stack').execute();
  return rows.flatMap(({ stack }) => stack ?? []);
}

export type SeenNode = Node & { last_asked: string | null };

const LOOKUP = sql`from encapi_internal.lookups where result = 'known' and certname = nodes.certname`;
const LAST_ASKED = sql<string | null>`(select last_at ${LOOKUP})`.as('last_asked');

function toSeenNode(row: NodeRow & Pick<SeenNode, 'last_asked'>): SeenNode {
  return { ...nodeFromRow(row), last_asked: row.last_asked };
}

export async function findSeenNode(db: Db, certname: string): Promise<SeenNode | undefined> {
  const rows = await fromNodes(db)
    .select([...TABLES.node.columns, LAST_ASKED])
    .where('certname', '=', certname)
    .execute();
  return rows.map(toSeenNode)[0];
}

export async function pageOfNodes(
  db: Db,
  filter: NodeFilter,
  asked: boolean | undefined,
  offset: number,
  limit: number,
): Promise<Excerpt<SeenNode>> {
  let matching = nodesMatching(db, filter);
  if (asked !== undefined)
    matching = matching.where(sql<boolean>`${sql.raw(asked ? '' : 'not')} exists (select ${LOOKUP})`);
  // Paged first, so that the rows that are skipped are not looked up.
  const page = matching.select(TABLES.node.columns).orderBy('certname').offset(offset).limit(limit);
  const [rows, { total }] = await Promise.all([
    db.selectFrom(page.as('nodes')).selectAll().select(LAST_ASKED).orderBy('certname').execute(),
    matching.select(COUNT.as('total')).executeTakeFirstOrThrow(),
  ]);
  return { rows: rows.map(toSeenNode), total };
}
