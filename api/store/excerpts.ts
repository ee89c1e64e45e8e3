import { type RawBuilder, sql } from 'kysely';
import type { Db } from './tables.ts';

export interface Slice {
  offset: number;
  limit: number;
}

export const COUNT_ONLY: Slice = { offset: 0, limit: 0 };

/** A part of a list, and the length of the whole list. */
export interface Excerpt<Row> {
  rows: Row[];
  total: number;
  /** Set if the list goes on past `total`, where it was not counted. */
  hasMore?: boolean;
}

export function excerptOf<Row>(list: Row[], { offset, limit }: Slice): Excerpt<Row> {
  return { rows: list.slice(offset, offset + limit), total: list.length };
}

/** `order` names columns of `query`. With a limit of 0, it only counts. */
export async function readExcerpt<Row>(
  db: Db,
  query: RawBuilder<Row>,
  order: RawBuilder<unknown>,
  { offset, limit }: Slice,
): Promise<Excerpt<Row>> {
  const { rows } = await sql<Row>`
    select * from (${query}) as list order by ${order} offset ${offset} limit ${limit}`.execute(db);
  if (rows.length < limit && (rows.length > 0 || offset === 0)) return { rows, total: offset + rows.length };
  const counted = await sql<{ total: number }>`select count(*) as total from (${query}) as list`.execute(db);
  return { rows, total: counted.rows[0]?.total ?? 0 };
}

/** A list that grows with the history is counted only this far past the slice. */
export const COUNTED_ROWS = 1000;

/**
 * For a list that grows with the history. An index must give `query` in `order`, so that Postgres reads only its start.
 * A list that is short enough to be counted whole comes in `shortOrder` instead.
 */
export async function readLongExcerpt<Row>(
  db: Db,
  query: RawBuilder<Row>,
  order: RawBuilder<unknown>,
  { offset, limit }: Slice,
  shortOrder = order,
): Promise<Excerpt<Row>> {
  const most = offset + limit + COUNTED_ROWS;
  const { rows } = await sql<Excerpt<Row>>`
    with list as materialized (select * from (${query}) as list order by ${order} limit ${most})
    select total, to_json(case when total <= ${COUNTED_ROWS}
      then array(select list from list order by ${shortOrder} offset ${offset} limit ${limit})
      else array(select list from list order by ${order} offset ${offset} limit ${limit}) end) as rows
    from (select count(*) as total from list) as counted`.execute(db);
  const excerpt = rows[0] as Excerpt<Row>;
  return { ...excerpt, hasMore: excerpt.total === most };
}
