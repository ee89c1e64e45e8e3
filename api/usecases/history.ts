import { changedRowFields } from '../../core/codec/views.ts';
import type { HistoryEntry, HistoryFilter } from '../../core/schemas/history.ts';
import { type AuthoredChange, eachChange } from '../store/history.ts';
import type { Db } from '../store/tables.ts';

export function historyEntry({ before, after, ...entry }: AuthoredChange): HistoryEntry {
  return { ...entry, fields: changedRowFields(before, after).filter(({ field }) => field !== 'override_environment') };
}

export async function* historyEntries(db: Db, filter: HistoryFilter): AsyncGenerator<HistoryEntry> {
  for await (const change of eachChange(db, filter)) yield historyEntry(change);
}
