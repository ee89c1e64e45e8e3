import { changedRowFields } from '../../core/codec/views.ts';
import { Groups, ruleOf } from '../../core/match/groups.ts';
import type { Facts } from '../../core/match/known-facts.ts';
import { holds } from '../../core/match/rule.ts';
import { Subject } from '../../core/match/subject.ts';
import { type Group, isRecordKind, nameOf } from '../../core/model/records.ts';
import { withRowFields } from '../../core/plan/effect-fields.ts';
import { type AnswerChange, type HostAnswer, HostTimeline, type RecordVersion } from '../../core/plan/host-timeline.ts';
import { actionOf } from '../../core/plan/steps.ts';
import type { Authorship, HistoryEntry, HistoryFilter } from '../../core/schemas/history.ts';
import { type Excerpt, excerptOf, type Slice } from '../store/excerpts.ts';
import { factsOfHosts } from '../store/facts.ts';
import { type AuthoredChange, DEFAULT_PAGE, eachChange } from '../store/history.ts';
import {
  changesAround,
  everMatching,
  type OwnChangeset,
  ownChangesets,
  type Place,
  type ReplayedChange,
  rowsDuring,
  type Span,
} from '../store/host-history.ts';
import { isOfEarlierSchema, nodeFromRow, TABLES } from '../store/rows.ts';
import type { Db } from '../store/tables.ts';

export function historyEntry({ before, after, ...entry }: AuthoredChange): HistoryEntry {
  return { ...entry, fields: changedRowFields(before, after).filter(({ field }) => field !== 'override_environment') };
}

export async function* historyEntries(db: Db, filter: HistoryFilter): AsyncGenerator<HistoryEntry> {
  for await (const change of eachChange(db, filter)) yield historyEntry(change);
}

/** What one changeset did to a host: at most one change of its answer, and events such as an enrollment. */
type HistoryStep = Authorship & { entries: HistoryEntry[]; sources?: AnswerChange['sources'] };

/** With `hasMore`, the oldest steps have not been worked out, and `total` does not count them. */
export type HostHistory = Excerpt<HistoryStep> & { lastAnswer: HostAnswer | undefined; hasMore: boolean };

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

/**
 * A part of a host's history is replayed on its own. The latest has this many changesets of the host, which usually fill a
 * page of the console, and the next twice that.
 */
const LATEST_PART = 11;

/** Splits the time in which the host may have had an answer, at changesets that left it listed. The latest comes first. */
function partsOf(own: OwnChangeset[], mayBeAdmitted: boolean): Span[] {
  const oldest = own.at(-1);
  if (!oldest) return mayBeAdmitted ? [{}] : [];
  const isGone = !mayBeAdmitted && own.find(({ leaves }) => leaves)?.leaves === 'deleted';
  const parts: Span[] = [];
  let until: Place | undefined = isGone ? own[0] : undefined;
  let next = LATEST_PART;
  for (const [index, changeset] of own.entries()) {
    if (index < next || changeset.leaves !== 'listed') continue;
    parts.push({ after: changeset, until });
    until = changeset;
    next = index + LATEST_PART * 2 ** parts.length;
  }
  return [...parts, { after: mayBeAdmitted ? undefined : { ...oldest, revision: oldest.revision - 1 }, until }];
}

type Replay = Pick<HostHistory, 'lastAnswer'> & { steps: HistoryStep[] };

interface ReplayedHost {
  certname: string;
  facts: Facts | undefined;
  /** Every rule that a group has ever had. */
  rules: Group[];
}

/** The roles and groups that can have reached the host during the span. */
async function layersInReach(
  tx: Db,
  { certname, facts, rules }: ReplayedHost,
  span: Span,
): Promise<Record<'roles' | 'groups', string[]>> {
  const rows = await rowsDuring(tx, certname, span);
  const subjects = rows.flatMap((row) => (row && !isOfEarlierSchema(row) ? new Subject(nodeFromRow(row), facts) : []));
  // Any group may bear on a host that is not listed, or on how an earlier node is read.
  const isAny = subjects.length < rows.length;
  const groups = rules.filter((group) => isAny || subjects.some((subject) => holds(ruleOf(group), subject)));
  const roles = [...rows, ...groups.map(({ admit }) => admit)].flatMap((its) => its?.role ?? []);
  return { roles, groups: groups.map(nameOf) };
}

/** Each changeset of the span that changed the host's answer or has an event of the host, the latest first. */
async function replay(tx: Db, host: ReplayedHost, span: Span): Promise<Replay> {
  const { certname, facts } = host;
  const timeline = new HostTimeline(certname, facts);
  const steps: HistoryStep[] = [];
  let changes: ReplayedChange[] = [];
  const endChangeset = (): void => {
    if (!changes[0]) return;
    const { changeset, at, actor, stack, message, git_commit, revision } = changes[0];
    const answer = timeline.advance(changes.flatMap(versionsOf));
    const rows = changes.map(({ revision: _, ...change }) => change);
    const events = rows.filter(({ kind }) => !isRecordKind(kind)).map(historyEntry);
    const entries = answer ? [...events, answerEntry(certname, rows, answer)] : events;
    if (entries.length > 0 && revision !== span.after?.revision)
      steps.push({ changeset, at, actor, stack, message, git_commit, entries, sources: answer?.sources });
    changes = [];
  };
  for await (const change of changesAround(tx, certname, await layersInReach(tx, host, span), span)) {
    if (change.revision !== changes[0]?.revision) endChangeset();
    changes.push(change);
  }
  endChangeset();
  return { steps: steps.reverse(), lastAnswer: timeline.lastAnswer() };
}

/** Replays the host's history from its end, until the steps are enough or there are no more. */
async function latestSteps(
  tx: Db,
  certname: string,
  areEnough: (steps: HistoryStep[]) => boolean,
): Promise<Replay & { hasMore: boolean }> {
  const [known] = (await factsOfHosts(tx, [certname])).values();
  const host = { certname, facts: known?.values, rules: await everMatching(tx) };
  const admitters = new Groups(
    host.rules.filter(({ admit }) => admit),
    () => host.facts,
  );
  const parts = partsOf(await ownChangesets(tx, certname), admitters.mayAdmit(certname).length > 0);
  const replays: Replay[] = [];
  let steps: HistoryStep[] = [];
  for (const part of parts) {
    if (replays.length > 0 && areEnough(steps)) break;
    replays.push(await replay(tx, host, part));
    steps = replays.flatMap((its) => its.steps);
  }
  return { steps, lastAnswer: replays[0]?.lastAnswer, hasMore: replays.length < parts.length };
}

export async function hostHistory(tx: Db, certname: string, slice: Slice): Promise<HostHistory> {
  const { steps, ...rest } = await latestSteps(tx, certname, ({ length }) => length > slice.offset + slice.limit);
  return { ...excerptOf(steps, slice), ...rest };
}

export async function hostEntries(tx: Db, certname: string, filter: HistoryFilter): Promise<HistoryEntry[]> {
  const { changeset, before = Number.POSITIVE_INFINITY, limit = DEFAULT_PAGE } = filter;
  const wanted = (steps: HistoryStep[]): HistoryEntry[] =>
    steps
      .flatMap(({ entries }) => entries)
      .filter((entry) => entry.id < before && entry.changeset === (changeset ?? entry.changeset));
  const { steps } = await latestSteps(tx, certname, (found) => wanted(found).length >= limit);
  return wanted(steps).slice(0, limit);
}
