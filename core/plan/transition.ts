import { Layering } from '../classify/layering.ts';
import type { Groups } from '../match/groups.ts';
import { byName, type Node, type Records, type Role } from '../model/records.ts';
import { nameOfStep, type Step, type Steps } from './steps.ts';

/** The records before and after a write, as far as it can reach. */
export interface Transition {
  before: Layering;
  after: Layering;
  /** A node that is not written is the same object on both sides. */
  nodes: Step<Node>[];
  /** Hosts that are known to ask although they are not listed before the write. */
  admitted: string[];
  /** Those of them that the fallback answers for. */
  passedOn?: Set<string>;
}

/** The stored roles and groups. */
export interface Shared {
  roles: Map<string, Role>;
  groups: Groups;
}

function afterSteps<Record extends Records['role' | 'group']>(
  stored: Map<string, Record>,
  steps: Step<Record>[],
): Map<string, Record> {
  const records = new Map(stored);
  for (const step of steps) {
    if (step.after) records.set(step.after.name, step.after);
    else records.delete(nameOfStep(step));
  }
  return records;
}

/** `members` has at least the nodes of the roles that change, and those that a changing group may match before or after. */
export function transitionOf(
  { roles, groups }: Shared,
  steps: Steps,
  members: Node[],
  admitted: string[] = [],
): Transition {
  const groupsAfter =
    steps.group.length > 0 ? groups.with(afterSteps(byName(groups.all), steps.group).values()) : groups;
  const written = new Set(members.length > 0 ? steps.node.map(nameOfStep) : []);
  const unwritten = members.flatMap((node) => (written.has(node.certname) ? [] : { before: node, after: node }));
  return {
    before: new Layering(roles, groups),
    after: new Layering(afterSteps(roles, steps.role), groupsAfter),
    nodes: [...steps.node, ...unwritten],
    admitted,
  };
}
