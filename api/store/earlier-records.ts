import { sql } from 'kysely';
import { Groups } from '../../core/match/groups.ts';
import { byName, type Records } from '../../core/model/records.ts';
import type { Shared } from '../../core/plan/transition.ts';
import { type Rows, TABLES } from './rows.ts';
import type { Db } from './tables.ts';

async function readEarlier<K extends 'role' | 'group'>(db: Db, kind: K): Promise<Records[K][]> {
  const { rows } = await sql<{ record: Rows[K] }>`
    select record from encapi_internal.migrations, encapi_internal.records_at(${kind}, applied_at)
    where version = 8`.execute(db);
  return rows.map(({ record }) => TABLES[kind].fromRow(record));
}

/** The roles and groups as migration 8 found them. */
export async function readEarlierShared(db: Db): Promise<Shared> {
  return { roles: byName(await readEarlier(db, 'role')), groups: new Groups(await readEarlier(db, 'group')) };
}
