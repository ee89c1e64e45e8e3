import { type RawBuilder, type SelectQueryBuilder, sql } from 'kysely';
import { NO_ROLE } from '../../core/codec/records.ts';
import type { DefinitionKind, Node } from '../../core/model/records.ts';
import type { NodeFilter } from '../../core/schemas/records.ts';
import { likePattern, likeText, nameFits } from './names.ts';
import { DECLARED_ENVIRONMENT, IS_OVERRIDDEN, type NodeRow, nodeFromRow, TABLES } from './rows.ts';
import type { Db, Tables } from './tables.ts';
import { inPages } from './transactions.ts';

// Queries for many nodes.

const PAGE_ROWS = 200;
const SAMPLED_NODES = 500;

export type NodeQuery = SelectQueryBuilder<Tables, 'nodes', NodeRow>;

function allNodes(db: Db): NodeQuery {
  return db.selectFrom('nodes').select(TABLES.node.columns);
}

async function nodesOf(query: NodeQuery): Promise<Node[]> {
  return (await query.execute()).map(nodeFromRow);
}

/** The filters that a row alone decides. core/classify/node-search.ts has the others. */
export type RowFilter = Omit<NodeFilter, 'param' | 'class' | 'group'> & { condition?: RawBuilder<boolean> };

export function nodesMatching(db: Db, filter: RowFilter): SelectQueryBuilder<Tables, 'nodes', object> {
  const { role, role_prefix, environment, stack, name, overridden } = filter;
  let query = db.selectFrom('nodes');
  if (role !== undefined) query = role === NO_ROLE ? query.where('role', 'is', null) : query.where('role', '=', role);
  if (role_prefix !== undefined) query = query.where('role', 'like', `${likeText(role_prefix)}%`);
  if (environment !== undefined) query = query.where('environment', '=', environment);
  if (stack !== undefined) query = query.where('stack', '=', stack);
  if (name !== undefined) query = query.where(nameFits('certname', name));
  if (overridden !== undefined) query = query.where(IS_OVERRIDDEN, '=', overridden);
  if (filter.condition) query = query.where(filter.condition);
  return query;
}

function nodeList(db: Db, filter: RowFilter): NodeQuery {
  let query = nodesMatching(db, filter).select(TABLES.node.columns).orderBy('certname');
  if (filter.after !== undefined) query = query.where('certname', '>', filter.after);
  if (filter.limit !== undefined) query = query.limit(filter.limit);
  return query;
}

export function listNodes(db: Db, filter: RowFilter): Promise<Node[]> {
  return nodesOf(nodeList(db, filter));
}

/** The nodes of a query, without holding them all. It needs a transaction. */
export async function* eachNodeOf(tx: Db, query: NodeQuery): AsyncGenerator<Node> {
  for await (const page of inPages(tx, sql<NodeRow>`${query}`, PAGE_ROWS)) yield* page.map(nodeFromRow);
}

export function eachNode(tx: Db, filter: RowFilter): AsyncGenerator<Node> {
  return eachNodeOf(tx, nodeList(tx, filter));
}

function stackFits(pattern: string): RawBuilder<boolean> {
  return sql`stack like ${likePattern(pattern)}`;
}

/** The nodes whose stack fits a pattern. It needs a transaction. */
export function eachNodeWithin(tx: Db, stacks: string): AsyncGenerator<Node> {
  return eachNodeOf(tx, allNodes(tx).where(stackFits(stacks)));
}

/** Each combination of stack, role and declared environment that the matching nodes have. */
export function nodeUsage(db: Db, filter: RowFilter): Promise<Pick<NodeRow, 'stack' | 'role' | 'environment'>[]> {
  return nodesMatching(db, filter)
    .select(['stack', 'role', DECLARED_ENVIRONMENT.as('environment')])
    .distinct()
    .execute();
}

/** Nodes without a stack are counted under null. */
export async function countNodesByStack(db: Db): Promise<Map<string | null, number>> {
  const rows = await db
    .selectFrom('nodes')
    .select(['stack', sql<number>`count(*)`.as('count')])
    .groupBy('stack')
    .execute();
  return new Map(rows.map(({ stack, count }) => [stack, count]));
}

/** The plain parameters of some nodes. */
export async function sampleParameters(db: Db): Promise<NodeRow['params'][]> {
  return (await db.selectFrom('nodes').select('params').limit(SAMPLED_NODES).execute()).map(({ params }) => params);
}

export async function hasMoreNodesThan(db: Db, count: number): Promise<boolean> {
  return (await sql`select from nodes offset ${count} limit 1`.execute(db)).rows.length > 0;
}

export function isNamed(certnames: string[]): RawBuilder<boolean> {
  return sql`certname = any(${certnames})`;
}

export async function nodesNamed(db: Db, certnames: string[]): Promise<Node[]> {
  return certnames.length === 0 ? [] : nodesOf(allNodes(db).where(isNamed(certnames)));
}

function using(db: Db, kind: DefinitionKind, names: string[]): NodeQuery {
  const conditions = {
    role: sql<boolean>`role = any(${names})`,
    environment: sql<boolean>`(environment = any(${names}) or previous_environment = any(${names}))`,
  };
  return allNodes(db).where(conditions[kind]);
}

/** The nodes that refer to one of these roles or environments. */
export async function nodesUsing(db: Db, kind: DefinitionKind, names: string[]): Promise<Node[]> {
  return names.length === 0 ? [] : nodesOf(using(db, kind, names));
}

/** One of those nodes whose stack does not fit the pattern. */
export async function findUserOutside(
  db: Db,
  kind: DefinitionKind,
  names: string[],
  stacks: string,
): Promise<Node | undefined> {
  if (names.length === 0) return undefined;
  const outside = using(db, kind, names).where(sql<boolean>`(${stackFits(stacks)}) is not true`);
  return (await nodesOf(outside.limit(1)))[0];
}

/** By the database's clock, so that all replicas agree. It includes rows whose override psql has already undone. */
function pastTheirOverride(db: Db): NodeQuery {
  return allNodes(db).where('override_until', '<=', sql<string>`now()`);
}

export function nodesPastTheirOverride(db: Db): Promise<Node[]> {
  return nodesOf(pastTheirOverride(db));
}

/** Those of the nodes that are still past their override, and whose rows no other transaction holds. */
export function lockExpiredOverrides(tx: Db, certnames: string[]): Promise<Node[]> {
  return nodesOf(pastTheirOverride(tx).where(isNamed(certnames)).forNoKeyUpdate().skipLocked());
}
