import { sql } from 'kysely';
import { nameOf, type RecordKind } from '../../core/model/records.ts';
import { type Excerpt, readLongExcerpt, type Slice } from './excerpts.ts';
import { exactFirst, nameFits } from './names.ts';
import { TABLES } from './rows.ts';
import type { Db } from './tables.ts';

export interface Deletion {
  id: number;
  name: string;
  changeset: number;
  at: string;
  actor: string;
}

/** Records that were deleted and have not come back. `name` is searched for, and `exactly` is not. */
export async function deletedRecords(
  db: Db,
  kind: RecordKind,
  { name, exactly }: { name?: string; exactly?: string },
  slice: Slice,
): Promise<Excerpt<Deletion>> {
  const { name: table, columns } = TABLES[kind];
  const deletes = sql`encapi_internal.changes as c where kind = ${kind} and action = 'delete'`;
  // An index alone gives the names, and only those of the slice are looked up in the history.
  const names = sql<{ name: string }>`
    select distinct name from ${deletes} and ${exactly === undefined ? nameFits('name', name) : sql`name = ${exactly}`}
      and not exists (select from ${sql.table(table)} as present where present.${sql.ref(columns[0] as string)} = c.name)`;
  const listed = await readLongExcerpt(db, names, sql`name`, slice, exactFirst('name', name));
  if (listed.rows.length === 0) return { ...listed, rows: [] };
  const { rows } = await sql<Deletion>`
    select latest.id, listed.name, latest.changeset, s.at, s.actor
    from unnest(${listed.rows.map(nameOf)}::text[]) with ordinality as listed (name, place)
    cross join lateral (select id, changeset from ${deletes} and name = listed.name order by id desc limit 1) as latest
    join encapi_internal.changesets as s on s.id = latest.changeset order by place`.execute(db);
  return { ...listed, rows };
}
