import { sql } from 'kysely';
import { ADDITIVE_MIGRATIONS, HIGHEST_VERSION, MIGRATIONS } from '../../migrations/index.ts';
import { holds, isApplied } from './conditions.ts';
import { connect } from './connection.ts';
import { INSUFFICIENT_PRIVILEGE, isLockTimeout, RestoreUnderWayError, sqlState } from './failures.ts';
import { readHead } from './feed.ts';
import type { Db } from './tables.ts';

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
exception when insufficient_privilege then null;
end $$`;

/** While ALTER TABLE waits for its lock, every reader waits behind it. */
const ADDITIVE_LOCK_WAIT = '500ms';

/** This release might serve such a database wrongly. */
export class NewerSchemaError extends Error {}

/** Kysely's own migrator takes a session lock, which a pooler in transaction mode would hand to another client. */
function withMigrationLock<Result>(db: Db, work: (tx: Db) => Promise<Result>): Promise<Result> {
  return db
    .transaction()
    .setIsolationLevel('read committed')
    .execute(async (tx) => {
      await sql`select pg_advisory_xact_lock(${MIGRATION_LOCK}::bigint)`.execute(tx);
      return work(tx);
    });
}

/** The schema and its first version are made in one transaction, so only a restore leaves one without the other. */
async function storedVersion(tx: Db): Promise<number> {
  const query = sql<{ version: number | null }>`select max(version) as version from encapi_internal.migrations`;
  const hasTable = await holds(tx, sql`to_regclass('encapi_internal.migrations') is not null`);
  const version = hasTable && (await query.execute(tx)).rows[0]?.version;
  if (!version) throw new RestoreUnderWayError('the schema encapi_internal records no version');
  return version;
}

/** Writes nothing when the version is current. */
async function raiseVersion(tx: Db): Promise<void> {
  const isNew = await holds(tx, sql`to_regnamespace('encapi_internal') is null`);
  if (isNew) {
    await sql`create schema encapi_internal;
      create table encapi_internal.migrations (
        version integer primary key, applied_at timestamptz not null default now())`.execute(tx);
  }
  const version = isNew ? 0 : await storedVersion(tx);
  if (version > HIGHEST_VERSION) {
    throw new NewerSchemaError(
      `the database has schema version ${version} and this encapi knows ${HIGHEST_VERSION}; upgrade encapi`,
    );
  }
  if (version > 0 && !(await holds(tx, sql`to_regclass('nodes') is not null`))) {
    const advice =
      'restore a backup or, to start afresh without the history, drop the schemas encapi_internal and audit';
    throw new Error(`its table nodes is gone; ${advice}`);
  }
  for (const [index, migration] of [...MIGRATIONS.entries()].slice(version)) {
    await sql.raw(migration).execute(tx);
    await sql`insert into encapi_internal.migrations (version) values (${index + 1})`.execute(tx);
  }
}

/** Returns the reason if they have to be postponed. */
async function applyGrantsAndAdditions(db: Db): Promise<string | undefined> {
  if (await holds(db, sql`current_setting('transaction_read_only')::boolean`)) return 'the database is read-only';
  await withMigrationLock(db, (tx) => sql.raw(GRANT_AUDITOR).execute(tx));
  try {
    // A restore brings the additions itself, before the triggers that this insists on.
    await readHead(db);
    await withMigrationLock(db, async (tx) => {
      await sql`select set_config('lock_timeout', ${ADDITIVE_LOCK_WAIT}, true)`.execute(tx);
      for (const migration of ADDITIVE_MIGRATIONS) {
        if (!(await isApplied(tx, migration))) await sql.raw(migration.statements).execute(tx);
      }
    });
    return undefined;
  } catch (error) {
    if (error instanceof RestoreUnderWayError) return error.message;
    if (isLockTimeout(error)) return 'another transaction is using the tables';
    if (sqlState(error) === INSUFFICIENT_PRIVILEGE) return 'this role does not own the tables';
    throw error;
  }
}

export async function lacksAdditions(db: Db): Promise<boolean> {
  for (const migration of ADDITIVE_MIGRATIONS) if (!(await isApplied(db, migration))) return true;
  return false;
}

/** Brings the schema up to date. Returns the reason if grants or additive migrations have to wait. */
export async function migrate(url: string): Promise<string | undefined> {
  const db = connect(url, { size: 1, silenceMs: 600_000 });
  try {
    await withMigrationLock(db, raiseVersion);
    return await applyGrantsAndAdditions(db);
  } finally {
    await db.destroy();
  }
}
