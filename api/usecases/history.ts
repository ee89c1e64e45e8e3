import { changedRowFields } from '../../core/codec/views.ts';
import { isRecordKind } from '../../core/model/records.ts';
import { withRowFields } from '../../core/plan/effect-fields.ts';
import { type AnswerChange, type HostAnswer, HostTimeline, type RecordVersion } from '../../core/plan/host-timeline.ts';
import { actionOf } from '../../core/plan/steps.ts';
import type { Authorship, HistoryEntry, HistoryFilter } from '../../core/schemas/history.ts';
import { type Excerpt, excerptOf, type Slice } from '../store/excerpts.ts';
import { factsOfHosts } from '../store/facts.ts';
import { type AuthoredChange, DEFAULT_PAGE, eachChange } from '../store/history.ts';
import { changesAround } from '../store/history-pages.ts';
import { isOfEarlierSchema, TABLES } from '../store/rows.ts';
import type { Db } from '../store/tables.ts';

export function historyEntry({ before, after, ...entry }: AuthoredChange): HistoryEntry {
  return { ...entry, fields: changedRowFields(before, after).filter(({ field }) => field !== 'override_environment') };
}

export async function* historyEntries(db: Db, filter: HistoryFilter): AsyncGenerator<HistoryEntry> {
  for await (const change of eachChange(db, filter)) yield historyEntry(change);
}

/** What one changeset did to a host: at most one change of its answer, and events such as an enrollment. */
type HistoryStep = Authorship & { entries: HistoryEntry[]; sources?: AnswerChange['sources'] };

export type HostHistory = Excerpt<HistoryStep> & { lastAnswer: HostAnswer | undefined };

function versionsOf({ kind, name, before, after }: AuthoredChange): RecordVersion[] {
  if (!isRecordKind(kind)) return [];
  const record = after ? TABLES[kind].fromRow(after as never) : undefined;
  return [{ kind, name, record, isOfEarlierSchema: isOfEarlierSchema(after ?? before ?? {}) } as RecordVersion];
}

/** `changes` are those of one changeset. */
function answerEntry(certname: string, changes: AuthoredChange[], answer: AnswerChange): HistoryEntry {
  const { impact, fields } = answer;
  const own = changes.filter(({ kind }) => kind === 'node');
  const before = own[0]?.before ?? null;
  const last = own.at(-1);
  if (last) {
    const action = actionOf({ before: before ?? undefined, after: last.after ?? undefined });
    const entry = historyEntry({ ...last, before, action });
    return { ...entry, impact, fields: withRowFields(entry.fields, fields) };
  }
  const entry = historyEntry({ ...(changes.at(-1) as AuthoredChange), before: null, after: null });
  return {
    ...entry,
    kind: 'node',
    name: certname,
    action: 'reached',
    impact,
    fields,
    through: `through ${answer.through.join(', ')}`,
  };
}

async function timelineOf(tx: Db, certname: string): Promise<HostTimeline> {
  const [known] = (await factsOfHosts(tx, [certname])).values();
  return new HostTimeline(certname, known?.values);
}

/** Each changeset that changed the host's answer or has an event of the host, the latest first. */
async function hostSteps(tx: Db, certname: string, timeline: HostTimeline): Promise<HistoryStep[]> {
  const steps: HistoryStep[] = [];
  let changes: AuthoredChange[] = [];
  const endChangeset = (): void => {
    if (!changes[0]) return;
    const { changeset, at, actor, stack, message, git_commit } = changes[0];
    const answer = timeline.advance(changes.flatMap(versionsOf));
    const events = changes.filter(({ kind }) => !isRecordKind(kind)).map(historyEntry);
    const entries = answer ? [...events, answerEntry(certname, changes, answer)] : events;
    if (entries.length > 0)
      steps.push({ changeset, at, actor, stack, message, git_commit, entries, sources: answer?.sources });
    changes = [];
  };
  for await (const change of changesAround(tx, certname)) {
    if (change.changeset !== changes[0]?.changeset) endChangeset();
    changes.push(change);
  }
  endChangeset();
  return steps.reverse();
}

export async function hostHistory(tx: Db, certname: string, slice: Slice): Promise<HostHistory> {
  const timeline = await timelineOf(tx, certname);
  return { ...excerptOf(await hostSteps(tx, certname, timeline), slice), lastAnswer: timeline.lastAnswer() };
}

export async function hostEntries(tx: Db, certname: string, filter: HistoryFilter): Promise<HistoryEntry[]> {
  const { changeset, before = Number.POSITIVE_INFINITY, limit = DEFAULT_PAGE } = filter;
  return (await hostSteps(tx, certname, await timelineOf(tx, certname)))
    .flatMap(({ entries }) => entries)
    .filter((entry) => entry.id < before && entry.changeset === (changeset ?? entry.changeset))
    .slice(0, limit);
}
