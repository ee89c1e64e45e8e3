import { type RawBuilder, type SelectQueryBuilder, sql } from 'kysely';
import type { Node } from '../../core/model/records.ts';
import { type Excerpt, readExcerpt, type Slice } from './excerpts.ts';
import { exactFirst } from './names.ts';
import { isNamed, type NodeQuery, nodesMatching, type RowFilter } from './nodes.ts';
import { type NodeRow, nodeFromRow, ROLE, TABLES } from './rows.ts';
import type { Db, OverrideRow, Tables } from './tables.ts';

// Nodes as the console counts and lists them.

export interface NodeCount {
  role: string;
  environment: string;
  nodes: number;
}

export function countByRoleAndEnvironment(db: Db): Promise<NodeCount[]> {
  return db
    .selectFrom('nodes')
    .select([ROLE.as('role'), 'environment', sql<number>`count(*)`.as('nodes')])
    .groupBy(['role', 'environment'])
    .execute();
}

export async function stackNames(db: Db): Promise<string[]> {
  const rows = await db.selectFrom('nodes').select('stack').distinct().orderBy('stack').execute();
  return rows.flatMap(({ stack }) => stack ?? []);
}

export async function allCertnames(db: Db): Promise<string[]> {
  return (await db.selectFrom('nodes').select('certname').orderBy('certname').execute()).map((row) => row.certname);
}

export function currentOverrides(db: Db, slice: Slice): Promise<Excerpt<OverrideRow>> {
  return readExcerpt(db, sql<OverrideRow>`select * from audit.overrides`, sql`until, certname`, slice);
}

/** Conditions on a row of `audit.last_seen`. Two hours are what `audit.quiet_nodes` allows. */
const ASKED = {
  yes: sql<boolean>`last_asked is not null`,
  no: sql<boolean>`last_asked is null`,
  quiet: sql<boolean>`coalesce(last_asked < now() - interval '2 hours', true)`,
  'not-today': sql<boolean>`coalesce(last_asked < now() - interval '1 day', true)`,
  'no-compiler': sql<boolean>`coalesce(compiler_last_asked < now() - interval '1 day', true)`,
};
type Asked = keyof typeof ASKED;

export type AskingCounts = Record<Asked | 'nodes', number> & { last_asked: string | null };

export async function countAsking(db: Db): Promise<AskingCounts> {
  const counts = Object.entries(ASKED).map(([name, test]) => sql`count(*) filter (where ${test}) as ${sql.id(name)}`);
  const { rows } = await sql<AskingCounts>`
    select count(*) as nodes, max(last_asked) as last_asked, ${sql.join(counts)} from audit.last_seen`.execute(db);
  return rows[0] as AskingCounts;
}

/**
 * Of the nodes that were stored by `moment`: when the last one first asked, and whether one never has. Once a compiler has
 * named itself, a node that only other clients go on asking for has not arrived.
 */
export async function firstLookups(db: Db, moment: string): Promise<{ latest: string | null; isComplete: boolean }> {
  const { rows } = await sql<{ latest: string | null; isComplete: boolean }>`
    select max(first_asked) as latest, count(*) = count(*) filter (where compiler is not null
      or last_asked < (select coalesce(min(asking_since), 'infinity') from audit.compilers)) as "isComplete"
    from audit.last_seen join nodes using (certname) where created_at <= ${moment}`.execute(db);
  return rows[0] ?? { latest: null, isComplete: true };
}

export type SeenNode = Node & { last_asked: string | null };
export type ListingFilter = RowFilter & { asked?: Asked; compiler?: string };

const LAST_ASKED = sql<string | null>`(
  select last_at from encapi_internal.lookups where result = 'known' and certname = nodes.certname)`.as('last_asked');

/** In the order of `certnames`. */
export async function seenNodes(db: Db, certnames: string[]): Promise<SeenNode[]> {
  const rows: (NodeRow & Pick<SeenNode, 'last_asked'>)[] = await db
    .selectFrom('nodes')
    .select([...TABLES.node.columns, LAST_ASKED])
    .where(isNamed(certnames))
    .orderBy(sql`array_position(${certnames}::text[], certname)`)
    .execute();
  return rows.map((row) => ({ ...nodeFromRow(row), last_asked: row.last_asked }));
}

function listed(db: Db, filter: ListingFilter): SelectQueryBuilder<Tables, 'nodes', object> {
  const matching = nodesMatching(db, filter);
  const tests = [
    ...(filter.asked === undefined ? [] : [ASKED[filter.asked]]),
    ...(filter.compiler === undefined ? [] : [sql`compiler = ${filter.compiler}`]),
  ];
  if (tests.length === 0) return matching;
  return matching.where(
    sql<boolean>`certname in (select certname from audit.last_seen where ${sql.join(tests, sql` and `)})`,
  );
}

/** In the order of a search. */
export function listingQuery(db: Db, filter: ListingFilter): NodeQuery {
  return listed(db, filter).select(TABLES.node.columns).orderBy(exactFirst('certname', filter.name));
}

/** The same nodes, by certname alone. */
export async function listedCertnames(db: Db, filter: ListingFilter, slice: Slice): Promise<Excerpt<string>> {
  const query = sql<{ certname: string }>`${listed(db, filter).select('certname')}`;
  const { rows, total } = await readExcerpt(db, query, exactFirst('certname', filter.name), slice);
  return { rows: rows.map(({ certname }) => certname), total };
}

interface SplitListing {
  /** The first of the nodes that fit, and how many there are. */
  first: string[];
  total: number;
  undecided: string[];
}

/** The same certnames, divided in one pass by a test that is null where it cannot decide. */
export async function splitListing(
  db: Db,
  filter: ListingFilter,
  test: RawBuilder<boolean | null>,
  limit: number,
): Promise<SplitListing> {
  // The offset keeps Postgres from evaluating the test twice.
  const tested = listed(db, filter)
    .select(['certname', test.as('fits')])
    .offset(0);
  const { rows } = await sql<SplitListing>`
    with kept as materialized (select * from ${tested} as tested where fits is not false)
    select array(select certname from kept where fits order by ${exactFirst('certname', filter.name)} limit ${limit}) as first,
      (select count(*) from kept where fits) as total,
      (select coalesce(json_agg(certname), '[]') from kept where fits is null) as undecided`.execute(db);
  return rows[0] as SplitListing;
}
