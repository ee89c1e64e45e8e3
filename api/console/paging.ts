import { Type } from 'typebox';
import type { Excerpt, Slice } from '../store/excerpts.ts';

const PAGE_ROWS = 50;

/** A step of a history takes several lines, so a page has fewer of them. */
export const HISTORY_STEPS = 10;

/** A page shows this much of a list that also has a page of its own. */
export const PREVIEW: Slice = { offset: 0, limit: 8 };
export const FIRST: Slice = { offset: 0, limit: 1 };

export const pageField = { page: Type.Optional(Type.Integer({ minimum: 1, maximum: 1_000_000 })) };
export const PageQuery = Type.Object(pageField);

/** A text field of a filter. */
export const FilterField = Type.Optional(Type.String({ maxLength: 2000 }));
export const NameQuery = Type.Object({ ...pageField, name: FilterField });

/** A form also sends the fields that were left empty, and those must not filter. */
export function nonEmpty(field: string | undefined): string | undefined {
  return field?.trim() || undefined;
}

export interface Paging {
  page: number;
  pages: number;
  offset: number;
}

/** Loads one page for the template `pager`. A page past the end gives the last, so no link leads to an empty page. */
export async function paged<Found extends Excerpt<unknown>>(
  { page = 1 }: { page?: number },
  load: (slice: Slice) => Found | Promise<Found>,
  rows = PAGE_ROWS,
): Promise<Found & Paging> {
  const offset = (page - 1) * rows;
  const found = await load({ offset, limit: rows });
  const pages = Math.max(1, Math.ceil(found.total / rows));
  return page > pages ? paged({ page: pages }, load, rows) : { ...found, page, pages, offset };
}
