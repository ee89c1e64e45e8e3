import type { HostAnswer, InheritedChange, RecordVersion } from '../../core/classify/host-timeline.ts';
import { HostTimeline } from '../../core/classify/host-timeline.ts';
import { changedRowFields } from '../../core/codec/views.ts';
import { isRecordKind } from '../../core/model/records.ts';
import type { Authorship, HistoryEntry, HistoryFilter } from '../../core/schemas/history.ts';
import { type Excerpt, excerptOf, type Slice } from '../store/excerpts.ts';
import { type AuthoredChange, eachChange } from '../store/history.ts';
import { changesAround } from '../store/history-pages.ts';
import { isOfEarlierSchema, TABLES } from '../store/rows.ts';
import type { Db } from '../store/tables.ts';

export function historyEntry({ before, after, ...entry }: AuthoredChange): HistoryEntry {
  return { ...entry, fields: changedRowFields(before, after).filter(({ field }) => field !== 'override_environment') };
}

export async function* historyEntries(db: Db, filter: HistoryFilter): AsyncGenerator<HistoryEntry> {
  for await (const change of eachChange(db, filter)) yield historyEntry(change);
}

/** What one changeset did to a record. */
type HistoryStep = Authorship & { own: HistoryEntry[]; inherited: InheritedChange[] };

export type HostHistory = Excerpt<HistoryStep> & { lastAnswer: HostAnswer | undefined };

function versionsOf({ kind, name, before, after }: AuthoredChange): RecordVersion[] {
  if (!isRecordKind(kind)) return [];
  const record = after ? TABLES[kind].fromRow(after as never) : undefined;
  return [{ kind, name, record, isOfEarlierSchema: isOfEarlierSchema(after ?? before ?? {}) } as RecordVersion];
}

/** Each changeset that changed the host or what it inherits, the latest first. */
export async function hostHistory(tx: Db, certname: string, slice: Slice): Promise<HostHistory> {
  const timeline = new HostTimeline(certname);
  const steps: HistoryStep[] = [];
  let changes: AuthoredChange[] = [];
  const endChangeset = (): void => {
    if (!changes[0]) return;
    const { changeset, at, actor, stack, message, git_commit } = changes[0];
    const own = changes.filter(({ kind }) => kind !== 'role' && kind !== 'group').map(historyEntry);
    const inherited = timeline.advance(changes.flatMap(versionsOf));
    if (own.length + inherited.length > 0)
      steps.push({ changeset, at, actor, stack, message, git_commit, own, inherited });
    changes = [];
  };
  for await (const change of changesAround(tx, certname)) {
    if (change.changeset !== changes[0]?.changeset) endChangeset();
    changes.push(change);
  }
  endChangeset();
  return { ...excerptOf(steps.reverse(), slice), lastAnswer: timeline.lastAnswer() };
}
