import type { Path, Problem } from '../errors/problem.ts';
import { statusesOf } from '../model/placement.ts';
import { type DefinitionKind, type Group, KINDS, type Node } from '../model/records.ts';
import { brakeReason, stackBrakeReason } from './brake.ts';
import { deletedNames, type Step, type Steps } from './steps.ts';

// Undoing the steps of a changeset.

export function reversed<Record>({ before, after }: Step<Record>): Step<Record> {
  return { before: after, after: before };
}

/** The names of the roles or environments that a node or group needs. */
export function namesUsedBy(record: Node | Group, kind: DefinitionKind): string[] {
  if (!('certname' in record)) return [record.admit?.[kind] ?? []].flat();
  const names = kind === 'role' ? [record.role] : Object.values(statusesOf(record.placement));
  return names.filter((name) => name !== null);
}

export function userName(record: Node | Group): string {
  return 'certname' in record ? record.certname : `group ${record.name}`;
}

/**
 * Roles or environments that `steps` would delete from under a node or group, or that they need and that no longer exist.
 * `existing` names all of the kind, and `users` has at least the nodes and groups that refer to those being deleted.
 */
export function brokenReferences(
  kind: DefinitionKind,
  steps: Steps,
  existing: string[],
  users: (Node | Group)[],
): Problem[] {
  const at = (name: string): Path => [KINDS[kind].inHistory, name];
  const ofUsers: Step<Node | Group>[] = [...steps.group, ...steps.node];
  const rewritten = new Set(ofUsers.flatMap(({ before }) => (before ? userName(before) : [])));
  const deleted = new Set(deletedNames(steps[kind]));
  const stillUsed = users
    .filter((user) => !rewritten.has(userName(user)))
    .flatMap((user) =>
      namesUsedBy(user, kind)
        .filter((name) => deleted.has(name))
        .map((name) => ({ path: at(name), message: `is now used by ${userName(user)}` })),
    );
  const available = new Set([...existing, ...steps[kind].flatMap(({ after }) => after?.name ?? [])]);
  const needed = new Set(ofUsers.flatMap(({ after }) => (after ? namesUsedBy(after, kind) : [])));
  const gone = [...needed].filter((name) => !available.has(name));
  return [...stillUsed, ...gone.map((name) => ({ path: at(name), message: 'has since been deleted' }))];
}

/** The brake holds for all nodes together, and for each stack as it would for an apply. `sizes` counts nodes by stack. */
export function revertBrakeReason(steps: Step<Node>[], sizes: Map<string | null, number>): string | undefined {
  const total = [...sizes.values()].reduce((sum, size) => sum + size, 0);
  const stackOf = ({ before, after }: Step<Node>): string | null | undefined => (before ?? after)?.stack;
  const stacks = [...new Set(steps.flatMap((step) => stackOf(step) ?? []))];
  const ofStacks = stacks.map((stack) =>
    stackBrakeReason(
      stack,
      sizes.get(stack) ?? 0,
      steps.filter((step) => stackOf(step) === stack),
    ),
  );
  return brakeReason('encapi', total, steps) ?? ofStacks.find(Boolean);
}
