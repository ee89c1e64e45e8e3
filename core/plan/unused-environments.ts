import type { DeclaredSet } from '../model/declarations.ts';
import { TESTING } from '../model/placement.ts';
import { type Group, type Node, nameOf } from '../model/records.ts';
import type { Reconciliation } from './reconcile.ts';
import { namesUsedBy } from './revert.ts';
import { nameOfStep, writtenBy } from './steps.ts';

/** Puppet's default environment, and the one that `testing` tokens move nodes to. */
const NEVER_REMOVED = ['production', TESTING];

function environmentsOf(node: Node): string[] {
  return namesUsedBy(node, 'environment');
}

/**
 * The environments that a stack defined, listed or used before an apply, and does not afterwards. Looking only at those
 * keeps what other stacks do from showing up in its plans.
 */
export function environmentsGivenUp(
  declared: DeclaredSet,
  { steps, unchanged }: Reconciliation,
  listedBefore: string[],
  groupsAfter: Group[],
): string[] {
  const before = new Set([
    ...listedBefore,
    ...steps.environment.map(nameOfStep),
    ...steps.group.flatMap((step) => step.before?.admit?.environment ?? []),
    ...steps.node.flatMap((step) => (step.before ? environmentsOf(step.before) : [])),
  ]);
  if (before.size === 0) return [];
  const after = new Set([
    ...NEVER_REMOVED,
    ...(declared.environments ?? []).map(nameOf),
    ...groupsAfter.flatMap(({ admit }) => admit?.environment ?? []),
  ]);
  for (const name of after) before.delete(name);
  for (const node of [...unchanged, ...writtenBy(steps.node)]) {
    if (before.size === 0) break;
    for (const name of environmentsOf(node)) before.delete(name);
  }
  return [...before];
}
