import { sql } from 'kysely';
import { SCHEMA_VERSION } from '../../migrations/index.ts';
import { RestoreUnderWayError, SchemaVersionError } from './failures.ts';
import type { Db } from './tables.ts';

export const STORED_VERSION = sql<number | null>`(select max(version) from encapi_internal.migrations)`;

/** The schema and its first version are made in one transaction, so only a restore leaves one without the other. */
export function recordedVersion(version: number | null | undefined): number {
  if (!version) throw new RestoreUnderWayError('the schema encapi_internal records no version');
  return version;
}

export async function readVersion(db: Db): Promise<number> {
  return recordedVersion((await db.selectNoFrom(STORED_VERSION.as('version')).executeTakeFirst())?.version);
}

/** This release might read or write a database of any other version wrongly. */
export function requireCurrentVersion(version: number): void {
  if (version !== SCHEMA_VERSION) throw new SchemaVersionError(version, SCHEMA_VERSION);
}
