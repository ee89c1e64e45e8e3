import { changesetsSince, type FeedToken, type Position, readHead } from '../store/feed.ts';
import {
  createdAfter,
  expireOverrides,
  type LossEntry,
  type RetainedRow,
  readLoss,
  storeRetained,
  writtenAfter,
} from '../store/retained.ts';
import type { Db } from '../store/tables.ts';
import { storeRevocations } from '../store/tokens.ts';
import { writeTransaction } from '../store/transactions.ts';
import type { LoadedRecords, Update } from './loaded-records.ts';
import {
  earlierNodes,
  endedOverrides,
  isSameGeneration,
  knownGeneration,
  layerRows,
  lostRevocations,
  nodeRows,
  tokenRows,
} from './loss.ts';

// Before a replica follows a database that was replaced or set back, it writes what that has lost into a table of its own.
// So every replica serves the same, also one that starts afterwards, and the records stay as the database has them.

/** How far the replica's clock may be ahead of the database's. */
const CLOCK_SKEW_MS = 60_000;
const AUTHOR = {
  actor: 'encapi',
  via: 'encapi',
  message: 'The database has lost changes that a replica had seen',
} as const;

export interface Memory {
  records: LoadedRecords;
  position: Position;
  /** When it was last known to be current, in milliseconds since 1970. */
  confirmedAt: number;
}

export interface Loss {
  revocations: FeedToken[];
  /** The certnames whose override a restored backup would bring back. */
  ended: string[];
  /** Empty if nothing is to be retained. */
  rows: RetainedRow[];
  entry: LossEntry;
}

/** A database that already had a history of its own while the replica followed another has not replaced that one. */
function isOfOtherInstallation({ records: { installation }, position, confirmedAt }: Memory, stored: Update): boolean {
  if (!installation || !stored.installation || installation.id === stored.installation.id) return false;
  return stored.installation.since <= Math.max(position.committedAt, (confirmedAt - CLOCK_SKEW_MS) * 1000);
}

/** What the database has written since is not lost. */
async function withoutWritten(tx: Db, rows: RetainedRow[], generation: number): Promise<RetainedRow[]> {
  const written = await writtenAfter(
    tx,
    generation,
    rows.filter(({ is_lost }) => is_lost),
  );
  return rows.flatMap((row) => {
    const action = written.get(`${row.kind} ${row.name}`);
    if (!action) return row;
    return row.kind === 'token' || (row.kind === 'node' && action === 'delete') ? [] : { ...row, is_lost: false };
  });
}

async function isSuperseded(tx: Db, generation: number): Promise<boolean> {
  const { entry, discardedAt } = await readLoss(tx);
  return (entry?.generation ?? 0) >= generation || discardedAt > generation;
}

async function rowsToRetain(
  tx: Db,
  memory: Memory,
  stored: Update,
  entry: Pick<LossEntry, 'generation' | 'late_from'>,
): Promise<RetainedRow[]> {
  const { records, position } = memory;
  // If the history passes through the replica's position, records can only have gone while its triggers were off.
  const isDescendant = (await changesetsSince(tx, position)) !== undefined;
  if ((isDescendant && stored.retained) || (await isSuperseded(tx, entry.generation))) return [];
  const confirmedAt = Math.min(memory.confirmedAt, records.retained?.confirmedAt ?? Number.POSITIVE_INFINITY);
  const known = knownGeneration(records);
  const late = new Set((await createdAfter(tx, entry.late_from)).node);
  const unwritten = (rows: RetainedRow[]): Promise<RetainedRow[]> => withoutWritten(tx, rows, entry.generation);
  const isLost = ({ is_lost }: RetainedRow): boolean => is_lost;
  const earlier = isDescendant ? new Set<string>() : earlierNodes(records, known, stored);
  const nodes = await unwritten(nodeRows(records, known, stored, { earlier, late }, confirmedAt));
  if (isDescendant && !nodes.some(isLost)) return [];
  const rows = [...nodes, ...(await unwritten(layerRows(known, stored, confirmedAt)))];
  const tokens = await unwritten(tokenRows(records, stored, memory.confirmedAt));
  return rows.some(isLost) ? [...rows, ...tokens] : tokens;
}

/** `stored` is all that the database has, read in the same transaction. */
export async function findLoss(tx: Db, memory: Memory, stored: Update): Promise<Loss | undefined> {
  const { records, position } = memory;
  const isOther = isOfOtherInstallation(memory, stored);
  const generation = position.committedAt;
  const late_from = Math.min(generation, ...[records, stored].flatMap(({ retained }) => retained?.late.from ?? []));
  const rows = isOther ? [] : await rowsToRetain(tx, memory, stored, { generation, late_from });
  const earlier = records.retained;
  const is_merged = earlier !== undefined && (earlier.late.isMerged || !isSameGeneration(earlier.rows, rows));
  const entry = { generation, late_from, is_merged, installation: records.installation };
  const revocations = lostRevocations(records, stored, !isOther);
  const ended = rows.length > 0 ? endedOverrides(records, stored) : [];
  return rows.length + revocations.length > 0 ? { revocations, ended, rows, entry } : undefined;
}

/** `foundAt` is the position at which the loss was found. */
export function writeBack(
  db: Db,
  { revocations, ended, rows, entry }: Loss,
  foundAt: Position,
  onBatch: () => void,
): Promise<void> {
  return writeTransaction(db, { author: AUTHOR, isAbandoned: () => false }, async (tx) => {
    await requireDescendant(tx, foundAt);
    if (rows.length > 0 && !(await isSuperseded(tx, entry.generation))) {
      await storeRetained(tx, await withoutWritten(tx, rows, entry.generation), entry, onBatch);
      await expireOverrides(tx, ended, entry.generation);
    }
    await storeRevocations(tx, revocations);
  });
}

/** Fails if the database has been replaced or set back since it was at this position. */
export async function requireDescendant(tx: Db, position: Position): Promise<void> {
  if ((await readHead(tx)).triggers === position.triggers && (await changesetsSince(tx, position))) return;
  throw new Error('the database was replaced again');
}
