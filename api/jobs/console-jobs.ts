import type { GetsFilter } from '../../core/classify/node-search.ts';
import type { HistoryEntry } from '../../core/schemas/history.ts';
import { nearHosts } from '../../core/validate/suggestions.ts';
import type { Excerpt, Slice } from '../store/excerpts.ts';
import { type ChangeSearch, changesPage } from '../store/history-pages.ts';
import { allCertnames, type ListingFilter } from '../store/node-listing.ts';
import type { Db } from '../store/tables.ts';
import { readTransaction } from '../store/transactions.ts';
import { type HostHistory, historyEntry, hostHistory } from '../usecases/history.ts';
import { type FoundNode, searchNodes } from '../usecases/node-search.ts';
import type { Reader } from '../usecases/reader.ts';
import { type StoredSecret, storedSecrets } from '../usecases/secrets.ts';

// The jobs behind pages of the console.

export const CONSOLE_JOBS = {
  searchNodes: (
    db: Db,
    { filter, slice, readsAll }: { filter: ListingFilter & GetsFilter; slice: Slice } & Reader,
  ): Promise<Excerpt<FoundNode>> => readTransaction(db, (tx) => searchNodes(tx, { ...filter, readsAll }, slice)),

  storedSecrets: (db: Db, _input: object): Promise<StoredSecret[]> => readTransaction(db, storedSecrets),

  nearHosts: async (db: Db, { host }: { host: string }): Promise<string[]> => nearHosts(host, await allCertnames(db)),

  hostHistory: (db: Db, { certname, slice }: { certname: string; slice: Slice }): Promise<HostHistory> =>
    readTransaction(db, (tx) => hostHistory(tx, certname, slice)),

  async changesPage(db: Db, { search, slice }: { search: ChangeSearch; slice: Slice }): Promise<Excerpt<HistoryEntry>> {
    const { rows, total } = await changesPage(db, search, slice);
    return { rows: rows.map(historyEntry), total };
  },
};
