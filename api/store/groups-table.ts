import { sql } from 'kysely';
import { layers } from '../../migrations/0008-layers.ts';
import { GROUPS_VERSION, groups } from '../../migrations/0009-groups.ts';
import { holds, isApplied } from './conditions.ts';
import { migrationPending } from './later-columns.ts';
import type { Db } from './tables.ts';

// The table of groups exists from the first group on.

export const HAS_GROUPS_TABLE = sql<boolean>`
  exists (select from encapi_internal.migrations where version >= ${sql.lit(GROUPS_VERSION)})`;

export function hasGroupsTable(db: Db): Promise<boolean> {
  return holds(db, HAS_GROUPS_TABLE);
}

/** For a write transaction that is about to store the group `name`. It fails while a replica of 0.1.0 is connected. */
export async function ensureGroupsTable(tx: Db, name: string): Promise<void> {
  if (await hasGroupsTable(tx)) return;
  if (!(await isApplied(tx, layers))) throw migrationPending();
  const need = `group ${name} needs schema version ${GROUPS_VERSION}`;
  await sql`select encapi_additions.shut_out_first_release(${need}, 'statuses')`.execute(tx);
  await sql.raw(groups).execute(tx);
}
