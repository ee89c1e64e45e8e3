import { sql } from 'kysely';
import { MIGRATIONS, SCHEMA_VERSION } from '../../migrations/index.ts';
import { holds } from './conditions.ts';
import { connect } from './connection.ts';
import { RestoreUnderWayError, SchemaVersionError } from './failures.ts';
import { readVersion } from './schema-version.ts';
import type { Db } from './tables.ts';
import { WRITE_LOCK } from './transactions.ts';

/** The Go encapi's lock, so that its migrations and ours exclude each other too. */
const MIGRATION_LOCK = '-7124093699699113719';

// Roles belong to the cluster, not to a dump, so this runs at every start. Without the right to create
// roles it does nothing, and docs/audit.md has the grants.
const GRANT_AUDITOR = `
do $$ begin
  if to_regrole('encapi_auditor') is null then
    begin
      create role encapi_auditor nologin;
    exception when duplicate_object or unique_violation then null;
    end;
  end if;
  grant usage on schema audit to encapi_auditor;
  grant select on all tables in schema audit to encapi_auditor;
exception when insufficient_privilege or read_only_sql_transaction then null;
end $$`;

/** While ALTER TABLE waits for its lock, every reader waits behind it. So a migration gives up soon, and is tried again. */
const LOCK_WAIT = '500ms';

/** Whether a restore has ended. psql adds the foreign keys last, but pg_restore with several jobs keeps no order. */
export function isCompletelyRestored(db: Db): Promise<boolean> {
  return holds(
    db,
    sql`(select count(distinct confrelid) = 2 from pg_constraint
        where conrelid = to_regclass('nodes') and confrelid in (to_regclass('roles'), to_regclass('statuses')))
      and not exists (select from pg_stat_activity where datname = current_database() and application_name = 'pg_restore')`,
  );
}

/** 0 for an empty database, and for one of the Go encapi. */
async function storedVersion(tx: Db): Promise<number> {
  if (await holds(tx, sql`to_regnamespace('encapi_internal') is null`)) return 0;
  if (await holds(tx, sql`to_regclass('encapi_internal.migrations') is not null`)) return readVersion(tx);
  throw new RestoreUnderWayError('the schema encapi_internal has no table of migrations');
}

/**
 * Makes sure that the search path leads to a schema in which this role may create tables. On a managed Postgres, the
 * schema public may be closed even to the owner of the database. The tables then go into a schema with the role's name,
 * which comes first in the default search path.
 */
async function prepareSchemaForTables(tx: Db): Promise<void> {
  const mayCreateTables = (): Promise<boolean> =>
    holds(tx, sql`has_schema_privilege(current_schema(), 'create') is true`);
  const { rows } = await sql<{ role: string; database: string }>`
    select quote_ident(current_user) as role, quote_ident(current_database()) as database`.execute(tx);
  const { role, database } = rows[0] ?? {};
  if (!(await holds(tx, sql`has_database_privilege(current_database(), 'create')`))) {
    throw new Error(
      `${role} may not create schemas; have an administrator run: alter database ${database} owner to ${role}`,
    );
  }
  if (await mayCreateTables()) return;
  // New tables must not hide those of a Go encapi that this role cannot see.
  if (await holds(tx, sql`not exists (select from pg_tables where schemaname = 'public' and tablename = 'nodes')`)) {
    await sql`create schema if not exists authorization current_user`.execute(tx);
    if (await mayCreateTables()) return;
  }
  const grant = `grant usage, create on schema public to ${role}`;
  throw new Error(`${role} may not create tables; have an administrator run in the database ${database}: ${grant}`);
}

/** Writes nothing if the version is current. */
async function runMigrations(tx: Db, mayBeEmpty: boolean): Promise<void> {
  const version = await storedVersion(tx);
  if (version > SCHEMA_VERSION) throw new SchemaVersionError(version, SCHEMA_VERSION);
  const hasNodes = await holds(tx, sql`to_regclass('nodes') is not null`);
  if (version > 0 && !hasNodes) {
    const advice =
      'restore a backup or, to start afresh without the history, drop the schemas encapi_internal and audit';
    throw new Error(`its table nodes is gone; ${advice}`);
  }
  if (version === SCHEMA_VERSION) return;
  if ((hasNodes || !mayBeEmpty) && !(await isCompletelyRestored(tx))) {
    throw new RestoreUnderWayError('the table nodes lacks its foreign keys, or pg_restore is connected');
  }
  if (version === 0) await prepareSchemaForTables(tx);
  await sql`set local lock_timeout = ${sql.lit(LOCK_WAIT)}; select ${WRITE_LOCK};
    create schema if not exists encapi_internal;
    create table if not exists encapi_internal.migrations (
      version integer primary key, applied_at timestamptz not null default now());
    notify encapi`.execute(tx);
  for (const migration of MIGRATIONS.filter((each) => each.version > version)) {
    await sql.raw(migration.statements).execute(tx);
    await sql`insert into encapi_internal.migrations (version) values (${migration.version})`.execute(tx);
  }
}

/**
 * Brings the schema up to date in one transaction. Only with `mayBeEmpty` does it fill an empty database, because the
 * tables would be in the way of a restore.
 */
export async function migrate(url: string, { mayBeEmpty = true } = {}): Promise<void> {
  const db = connect(url, { size: 1, silenceMs: 600_000 });
  const locked = async (tx: Db): Promise<void> => {
    // Kysely's own migrator takes a session lock, which a pooler in transaction mode would hand to another client.
    await sql`select pg_advisory_xact_lock(${MIGRATION_LOCK}::bigint)`.execute(tx);
    await runMigrations(tx, mayBeEmpty);
    await sql.raw(GRANT_AUDITOR).execute(tx);
  };
  try {
    await db.transaction().setIsolationLevel('read committed').execute(locked);
  } finally {
    await db.destroy();
  }
}
