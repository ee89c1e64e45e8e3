import { changedRowFields } from '../../core/model/field-changes.ts';
import type { HistoryEntry, HistoryFilter } from '../../core/schemas/history.ts';
import { eachChange } from '../store/history.ts';
import type { Db } from '../store/tables.ts';

export async function* historyEntries(db: Db, filter: HistoryFilter): AsyncGenerator<HistoryEntry> {
  for await (const { before, after, ...entry } of eachChange(db, filter)) {
    yield { ...entry, fields: changedRowFields(before, after).filter(({ field }) => field !== 'override_environment') };
  }
}
