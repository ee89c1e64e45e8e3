import { type RawBuilder, sql } from 'kysely';
import type { Db } from './tables.ts';

export interface Slice {
  offset: number;
  limit: number;
}

/** A part of a list, and the length of the whole list. */
export interface Excerpt<Row> {
  rows: Row[];
  total: number;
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
