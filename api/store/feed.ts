import { sql } from 'kysely';
import { DEFINITION_KINDS } from '../../core/model/records.ts';
import { holds } from './conditions.ts';
import { RestoreUnderWayError, StandbyError } from './failures.ts';
import type { FeedNode, FeedRole } from './feed-rows.ts';
import { DECLARED_ENVIRONMENT, NODE_COLUMNS, ROLE, type Rows, TABLE_NAMES } from './rows.ts';
import { recordedVersion, requireCurrentVersion, STORED_VERSION } from './schema-version.ts';
import type { Db } from './tables.ts';
import { inPages } from './transactions.ts';

// The queries by which a replica follows the database.

/** A place in the database's history. */
export interface Position {
  revision: number;
  nonce: string | null;
  /** When that revision was committed, in microseconds since 1970 on the database's clock. */
  committedAt: number;
  /** Changes whenever the history triggers are made anew or switched off and on, as a restore does. */
  triggers: string;
}

export interface FeedToken {
  name: string;
  secret_hash: string;
  scope: string;
  /** In milliseconds since 1970. As a number it depends on no setting of the session. */
  valid_until: number;
  revoked_at?: string | null;
}

/** `encapi_internal.keep_history` gives a table one trigger for each of these. */
const HISTORY_EVENTS = ['insert', 'update', 'delete', 'truncate'];
const TABLE_OIDS = sql.join(TABLE_NAMES.map((name) => sql`to_regclass(${sql.lit(name)})`));
/** In a subquery, Postgres resolves the names once, and not for every row of a catalog. */
const FOLLOWED_TABLE = sql`any ((select array[${TABLE_OIDS}])::oid[])`;
const PAGE_ROWS = 500;
/** Of a row of `changesets`, in microseconds since 1970. */
export const COMMITTED_AT = sql`(extract(epoch from at) * 1000000)::bigint`;

type Head = Position & {
  trigger_count: number;
  key_count: number;
  referenced_count: number;
  standby: boolean;
  version: number | null;
};

/** The latest position. It fails on a database that a replica must not follow. */
export async function readHead(db: Db): Promise<Position> {
  const { rows } = await sql<Head>`
    select coalesce(head.revision, 0) as revision, head.nonce, coalesce(${COMMITTED_AT}, 0) as "committedAt",
      history_triggers.*, keys.*, pg_is_in_recovery() as standby, ${STORED_VERSION} as version
    from (
      select count(distinct (tgrelid, tgtype)) as trigger_count, string_agg(oid || ':' || xmin, ',' order by oid) as triggers
      from pg_trigger
      where tgrelid = ${FOLLOWED_TABLE} and tgfoid = to_regproc('encapi_internal.record_changes') and tgenabled <> 'D'
    ) as history_triggers
    cross join (
      select count(*) filter (where contype = 'p') as key_count,
        count(distinct confrelid) filter (where contype = 'f') as referenced_count
      from pg_constraint where conrelid = ${FOLLOWED_TABLE}
    ) as keys
    left join (
      select revision, nonce, at from encapi_internal.changesets where revision is not null order by revision desc limit 1
    ) as head on true`.execute(db);
  const head = rows[0] as Head;
  if (head.standby) throw new StandbyError();
  requireCurrentVersion(recordedVersion(head.version));
  // A restore adds the keys and the triggers after the rows, so until then the tables may be half filled.
  if (head.trigger_count < TABLE_NAMES.length * HISTORY_EVENTS.length) {
    throw new RestoreUnderWayError('the history triggers are missing or disabled');
  }
  if (head.key_count < TABLE_NAMES.length) throw new RestoreUnderWayError('a table lacks its primary key');
  if (head.referenced_count < DEFINITION_KINDS.length)
    throw new RestoreUnderWayError('the table nodes lacks its foreign keys');
  return { revision: head.revision, nonce: head.nonce, committedAt: head.committedAt, triggers: head.triggers };
}

/** The changesets after `position`, or nothing if the history no longer passes through it. */
export async function changesetsSince(db: Db, position: Position): Promise<number[] | undefined> {
  const rows = await db
    .selectFrom('encapi_internal.changesets')
    .select(['id', 'nonce'])
    .where('revision', '>=', position.revision)
    .orderBy('revision')
    .execute();
  if (position.nonce !== null && rows.shift()?.nonce !== position.nonce) return undefined;
  return rows.map(({ id }) => id);
}

export async function kindsChangedIn(db: Db, changesets: number[]): Promise<string[]> {
  const { rows } = await sql<{ kind: string }>`
    select distinct kind from encapi_internal.changes where changeset = any(${changesets})`.execute(db);
  return rows.map(({ kind }) => kind);
}

/** The nodes that `changesets` touched, or all. Small pages let lookups run in between. */
export function nodePages(tx: Db, changesets?: number[]): AsyncGenerator<FeedNode[]> {
  const source = changesets
    ? sql`(select distinct name as certname from encapi_internal.changes
        where kind = 'node' and changeset = any(${changesets})) as touched left join nodes using (certname)`
    : sql`nodes`;
  const query = sql<FeedNode>`
    select certname, case when environment is not null then ${ROLE} end as role,
      environment, stack, json_build_array(${sql.join(NODE_COLUMNS.map((column) => sql.ref(column)))})::text as "values",
      ${DECLARED_ENVIRONMENT} as declared_environment
    from ${source}`;
  return inPages(tx, query, PAGE_ROWS);
}

type StoredRole = Pick<Rows['role'], 'name' | 'stack' | 'not_secret'> & { row: FeedRole };

export async function readRoles(db: Db): Promise<StoredRole[]> {
  const query = sql<StoredRole>`
    select name, stack, not_secret, array[default_params::text, exact, classes::text, class_order::text] as row from roles`;
  return (await query.execute(db)).rows;
}

/** The revoked ones too, so that a replica can revoke them again after a restore. */
export function readTokens(db: Db): Promise<FeedToken[]> {
  const validUntil = sql<number>`
    greatest(0, least(extract(epoch from coalesce(expires_at, 'infinity')) * 1000, ${Number.MAX_SAFE_INTEGER}))::bigint`;
  return db
    .selectFrom('encapi_internal.tokens')
    .select(['name', 'secret_hash', 'scope', validUntil.as('valid_until'), 'revoked_at'])
    .execute();
}

/** Deleting a retained node also leaves history, so only a creation counts. */
export async function hasEverHeldNodes(db: Db): Promise<boolean> {
  const { rows } = await sql`
    select from encapi_internal.changes where kind = 'node' and action = 'create' limit 1`.execute(db);
  return rows.length > 0;
}

/** Every version of the schema can answer this, because the column is one of the Go encapi's. */
export function isUnlisted(db: Db, certname: string): Promise<boolean> {
  return holds(db, sql`not exists (select from nodes where certname in (${certname}, ${certname.toLowerCase()}))`);
}

export async function listenForChanges(db: Db): Promise<void> {
  await sql`listen encapi`.execute(db);
}
