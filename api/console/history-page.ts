import type { FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import { type HistoryEntry, type HistoryFilter, Page } from '../../core/schemas/history.ts';
import { seesHistory } from '../access/permissions.ts';
import { callerKey } from '../http/callers.ts';
import type { Services } from '../http/services.ts';
import { parseSpool } from '../jobs/spool.ts';

export const PAGE_ROWS = 50;
export const Older = Type.Pick(Page, ['before']);

/** What the template `history` needs. It has no entries for a viewer who may not see them. */
export async function historyPage(
  { jobs }: Services,
  request: FastifyRequest,
  filter: HistoryFilter,
): Promise<{ entries: HistoryEntry[]; more: boolean }> {
  const entries: HistoryEntry[] = seesHistory(request.caller)
    ? await parseSpool(await jobs.read(callerKey(request), 'history', { ...filter, limit: PAGE_ROWS }))
    : [];
  return { entries, more: entries.length === PAGE_ROWS };
}
