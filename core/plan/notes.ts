import { tieText } from '../classify/ties.ts';
import { statusOf } from '../model/placement.ts';
import { type Node, nameOf } from '../model/records.ts';
import { counted, someOf } from '../text/display.ts';
import { sameValue } from '../values/compare.ts';
import { groupBy } from '../values/group-by.ts';
import { newTiesOf } from './ambiguities.ts';
import type { Effect } from './effect.ts';
import type { Steps } from './steps.ts';
import type { Transition } from './transition.ts';

// The notes of a plan: what is worth knowing, and is neither a change nor a reason to refuse.

const LISTED_OVERRIDES = 50;

export function overrideNotes(nodes: Node[]): string[] {
  const notes = nodes.flatMap(({ certname, placement }) => {
    if (placement.kind !== 'override') return [];
    const until = placement.until ? ` until ${placement.until}` : '';
    const reason = placement.reason ? ` (${placement.reason})` : '';
    return `${certname} stays in ${placement.environment} by override${until}${reason}, and returns to ${statusOf(placement.previous)}`;
  });
  if (notes.length <= LISTED_OVERRIDES) return notes;
  return [...notes.slice(0, LISTED_OVERRIDES), `and ${counted(notes.length - LISTED_OVERRIDES, 'more override')}`];
}

/** A tie for an admitted host is not refused, because anyone can make up a name that meets one. */
function tieNotes(transition: Transition, { hosts }: Effect): string[] {
  const listed = new Set(
    transition.admitted.length > 0 ? hosts.flatMap((host) => host.listed.after?.certname ?? []) : [],
  );
  const admitted = transition.admitted
    .filter((certname) => !listed.has(certname))
    .map((certname) => ({ before: transition.before.admitted(certname), after: transition.after.admitted(certname) }));
  const tied = [...newTiesOf(transition, admitted)].flatMap(([node, ties]) =>
    transition.after.failureOf(node.certname, undefined) ? [] : ties.map((tie) => ({ ...node, tie })),
  );
  return Array.from(
    groupBy(tied, ({ tie, role }) => tieText(tie, role)),
    ([text, nodes]) => `for ${someOf(nodes.map(nameOf))}, ${text}; for an admitted host, the first by name wins`,
  );
}

/** The run of a deleted node is expected to fail, so a plan says where it will not. */
function deletionNotes({ hosts }: Effect): string[] {
  const names = hosts.flatMap(({ certname, impact, answered }) =>
    impact === 'deleted' && answered.after ? certname : [],
  );
  if (names.length === 0) return [];
  const nodes = counted(names.length, 'deleted node');
  const them = names.length === 1 ? 'it' : 'them';
  return [`${nodes} will get the answer of a group that admits ${them}, and no 404: ${someOf(names)}`];
}

export function admissionNotes(transition: Transition, effect: Effect): string[] {
  return [...tieNotes(transition, effect), ...deletionNotes(effect)];
}

/** Names the groups that get a new match, which holds for no node and admits no host. */
export function unmatchedNotes({ nodes, after: layering }: Transition, steps: Steps): string[] {
  const written = steps.group.flatMap(({ before, after }) =>
    after && !after.admit && !sameValue(before?.match, after.match) ? after : [],
  );
  const groups = layering.groups.with(written);
  const names = new Set(written.map(nameOf));
  for (const { after } of nodes) {
    if (names.size === 0) break;
    for (const { name } of after ? groups.possiblyMatching(after) : []) names.delete(name);
  }
  if (names.size === 0) return [];
  return [`${counted(names.size, 'group matches', 'groups match')} no listed node: ${someOf([...names].sort())}`];
}
