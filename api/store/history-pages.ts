import { sql } from 'kysely';
import type { ChangesetView, HistoryFilter } from '../../core/schemas/history.ts';
import type { JsonObject } from '../../core/values/json.ts';
import { type Excerpt, readExcerpt, readLongExcerpt, type Slice } from './excerpts.ts';
import { type AuthoredChange, authoredChanges, changeFits, KIND_RANK, listChangesets } from './history.ts';
import { exactFirst, nameFits } from './names.ts';
import type { Db } from './tables.ts';

// The history as the console pages through it.

/** The latest first. */
export async function changesetsPage(db: Db, slice: Slice): Promise<Excerpt<ChangesetView>> {
  // Ids first, because the view would count the changes of each changeset that is skipped.
  const ids = sql<{ id: number }>`select id from encapi_internal.changesets`;
  const { rows, ...length } = await readLongExcerpt(db, ids, sql`id desc`, slice);
  return { rows: rows[0] ? await listChangesets(db, { before: rows[0].id + 1, limit: rows.length }) : [], ...length };
}

export interface ChangeCount {
  kind: string;
  action: string;
  changes: number;
}

export async function countChanges(db: Db, changeset: number): Promise<ChangeCount[]> {
  const { rows } = await sql<ChangeCount>`
    select kind, action, count(*) as changes from encapi_internal.changes where changeset = ${changeset}
    group by kind, action order by ${KIND_RANK}, action`.execute(db);
  return rows;
}

export type ChangeSearch = HistoryFilter & { name?: string; kind?: string; action?: string };

/** Those of a changeset come by kind and name. Any others come the latest first. */
export async function changesPage(db: Db, search: ChangeSearch, slice: Slice): Promise<Excerpt<AuthoredChange>> {
  const { name, kind = null, action = null } = search;
  const keys = sql<{ id: number }>`select id, kind, name from encapi_internal.changes as c
    where ${changeFits(search)} and ${nameFits('name', name)}
      and kind = coalesce(${kind}, kind) and action = coalesce(${action}, action)`;
  const order = search.changeset === undefined ? sql`id desc` : sql`${KIND_RANK}, ${exactFirst('name', name)}, id`;
  const { rows, total } = await readExcerpt(db, keys, order, slice);
  const ids = rows.map(({ id }) => id);
  const changes = await sql<AuthoredChange>`
    ${authoredChanges(sql`c.id = any(${ids})`)} order by array_position(${ids}::bigint[], c.id)`.execute(db);
  return { rows: changes.rows, total };
}

/** The row that a record had before this change of the history. */
export async function rowBefore(db: Db, id: number): Promise<JsonObject | null> {
  return (
    await db.selectFrom('encapi_internal.changes').select('before').where('id', '=', id).executeTakeFirstOrThrow()
  ).before;
}
