import { Groups } from '../../core/match/groups.ts';
import { byKind, KIND_NAMES, type Kind, type Records } from '../../core/model/records.ts';
import { type Effect, effectOf } from '../../core/plan/effect.ts';
import { rolesWithNewValues, type StoredRecords } from '../../core/plan/reconcile.ts';
import type { Steps } from '../../core/plan/steps.ts';
import { transitionOf } from '../../core/plan/transition.ts';
import { knowing } from '../store/facts.ts';
import { earlierAskers } from '../store/groups.ts';
import { partsOfMoment, readPast, rewound } from '../store/past.ts';
import type { Db } from '../store/tables.ts';
import { factsInReach, membersOf, withStrangers } from './effect.ts';
import type { StoredStack } from './stored-stack.ts';

// tofu plans each resource again while it applies, and wants the same answer although it has written others by then. So the
// provider asks what a change would have done at an earlier moment.

export interface PlannedWrite extends Pick<StoredStack, 'stored' | 'groups'> {
  /** Set if the write is only of these nodes. */
  certnames?: string[];
  /** Set if `stepsFrom` gives other steps than those of the write, even from the same records. */
  isShownOtherwise?: boolean;
  stepsFrom: (stored: StoredRecords) => Promise<Steps>;
}

/** Undefined if it would have been the same as now. */
export async function earlierEffect(
  tx: Db,
  moment: string,
  write: PlannedWrite,
): Promise<{ effect: Effect; stored: StoredRecords } | undefined> {
  const past = await readPast(tx, moment, write.certnames);
  const mayAdmit = !write.certnames && write.groups.admitsAny;
  if (!mayAdmit && !write.isShownOtherwise && KIND_NAMES.every((kind) => past[kind].size === 0)) return undefined;
  const stored = byKind((kind) => rewound<Records[Kind]>(write.stored[kind], past[kind])) as StoredRecords;
  const earlier = past.group.size > 0 ? new Groups(stored.group.values()) : write.groups;
  const steps = await write.stepsFrom(stored);
  const known = await factsInReach(tx, earlier, steps);
  const groups = knowing(earlier, known);
  const shared = { roles: stored.role, groups };
  if (steps.group.length + rolesWithNewValues(steps).length === 0) {
    return { stored, effect: effectOf(transitionOf(shared, steps, [])) };
  }
  const unchanged = (await membersOf(tx, groups, steps)).filter(({ certname }) => !past.node.has(certname));
  const members = [...unchanged, ...[...past.node.values()].flatMap((node) => node ?? [])];
  const created = [...past.node].flatMap(([certname, node]) => (node ? [] : certname));
  const askers = groups.admitsAny ? await earlierAskers(tx, partsOfMoment(moment).microseconds, created) : [];
  const admitted = askers.filter((certname) => !past.node.get(certname));
  const transition = await withStrangers(
    tx,
    transitionOf(shared, steps, members, admitted),
    steps,
    [...known.keys()],
    created,
  );
  return { stored, effect: effectOf(transition) };
}
