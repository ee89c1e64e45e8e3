import type { Path, Problem } from '../errors/problem.ts';
import { statusesOf } from '../model/placement.ts';
import { type DefinitionKind, type Group, KINDS, type Node } from '../model/records.ts';
import { groupBy } from '../values/group-by.ts';
import { emptiedStackReason } from './emptied-stack.ts';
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

/** Why a revert needs the brake released although it may reach few hosts. `sizes` counts nodes by stack. */
export function emptiedStacksReason(steps: Steps, sizes: Map<string | null, number>): string | undefined {
  const byStack = groupBy(steps.node, ({ before, after }) => (before ?? after)?.stack);
  return Array.from(byStack, ([stack, node]) =>
    stack ? emptiedStackReason(stack, { node: sizes.get(stack) ?? 0, group: 0 }, { node, group: [] }) : undefined,
  ).find(Boolean);
}
