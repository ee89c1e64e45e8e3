import { sql } from 'kysely';
import { MIGRATIONS } from '../../migrations/index.ts';
import { connect } from './connection.ts';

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

/**
 * Brings the schema up to date in one transaction. Kysely's own migrator takes a session lock, which
 * a pooler in transaction mode would hand to a stranger.
 */
export async function migrate(url: string): Promise<void> {
  const db = connect(url, { size: 1, silenceMs: 600_000 });
  try {
    await db.transaction().execute(async (tx) => {
      await sql`select pg_advisory_xact_lock(${MIGRATION_LOCK}::bigint)`.execute(tx);
      const tracked = await sql<{ found: boolean }>`
        select exists (select from pg_namespace where nspname = 'encapi_internal') as found`.execute(tx);
      if (!tracked.rows[0]?.found) {
        await sql`create schema encapi_internal;
          create table encapi_internal.migrations (
            version integer primary key, applied_at timestamptz not null default now())`.execute(tx);
      }
      const applied = await sql<{ version: number | null; intact: boolean }>`
        select max(version) as version, to_regclass('nodes') is not null as intact from encapi_internal.migrations`.execute(
        tx,
      );
      const version = applied.rows[0]?.version ?? 0;
      if (version > MIGRATIONS.length) {
        throw new Error(
          `the database has schema version ${version} and this encapi knows ${MIGRATIONS.length}; upgrade encapi`,
        );
      }
      if (version > 0 && !applied.rows[0]?.intact) {
        const advice =
          'restore a backup or, to start afresh without the history, drop the schemas encapi_internal and audit';
        throw new Error(`its table nodes is gone; ${advice}`);
      }
      for (const [index, migration] of [...MIGRATIONS.entries()].slice(version)) {
        await sql.raw(migration).execute(tx);
        await sql`insert into encapi_internal.migrations (version) values (${index + 1})`.execute(tx);
      }
      await sql.raw(GRANT_AUDITOR).execute(tx);
    });
  } finally {
    await db.destroy();
  }
}
