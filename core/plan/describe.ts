import { LIMITS } from '../errors/limits.ts';
import type { Problem } from '../errors/problem.ts';
import { changedFields } from '../model/field-changes.ts';
import { declaredEnvironment, isOverridden } from '../model/placement.ts';
import type { Environment, Node, Role } from '../model/records.ts';
import type { Change, FieldChange, Plan } from '../schemas/stacks.ts';
import { counted } from '../text/display.ts';
import { sameValue } from '../values/compare.ts';
import { type JsonObject, own } from '../values/json.ts';
import type { Reconciliation, Step } from './reconcile.ts';

// A reconciliation as a reviewer wants to read it: by what Puppet will get.

const MAX_NOTES = 50;

export function actionOf({ before, after }: Step<unknown>): 'create' | 'update' | 'delete' {
  if (!before) return 'create';
  return after ? 'update' : 'delete';
}

function nodeAction(step: Step<Node>): 'create' | 'update' | 'delete' | 'adopt' {
  return step.before && step.after && step.before.stack !== step.after.stack ? 'adopt' : actionOf(step);
}

function effective(node: Node | undefined, roles: Map<string, Role>): JsonObject | undefined {
  if (!node) return undefined;
  return {
    role: node.role,
    [isOverridden(node) ? 'returns_to' : 'environment']: declaredEnvironment(node),
    params: { ...roles.get(node.role)?.default_params, ...node.params },
    classes: node.classes,
  };
}

function definitionChange(kind: string, step: Step<Environment>): Change {
  const withoutOwner = (record?: Environment): JsonObject | undefined => record && { ...record, stack: null };
  const fields = step.before
    ? changedFields(step.before, step.after)
    : changedFields(undefined, withoutOwner(step.after));
  return { kind, name: step.after?.name ?? '', action: actionOf(step), fields };
}

function overrideNotes(nodes: Node[]): string[] {
  const notes = nodes.filter(isOverridden).map((node) => {
    const until = node.override_until ? ` until ${node.override_until}` : '';
    const reason = node.override_reason ? ` (${node.override_reason})` : '';
    return `${node.certname} stays in ${node.environment} by override${until}${reason}, and returns to ${node.previous_environment}`;
  });
  if (notes.length <= MAX_NOTES) return notes;
  return [...notes.slice(0, MAX_NOTES), `and ${counted(notes.length - MAX_NOTES, 'more override')}`];
}

function changedDefaultNames({ before, after }: Step<Role>): string[] {
  const [old, now] = [before?.default_params ?? {}, after?.default_params ?? {}];
  return Object.keys({ ...old, ...now }).filter((name) => !sameValue(own(old, name), own(now, name)));
}

/** Each node repeats the defaults of its role, so the whole list can be far larger than the desired set. */
function firstChanges(changes: Iterable<Change>, limit: number): Change[] {
  const listed: Change[] = [];
  let characters = 0;
  for (const change of changes) {
    characters += JSON.stringify(change).length;
    if (listed.length === limit || characters > LIMITS.planCharacters) break;
    listed.push(change);
  }
  return listed;
}

export interface PlanInput {
  stack: string;
  reconciliation: Reconciliation;
  roles: Map<string, Role>;
  /** Every node, of any stack, that has one of the roles whose defaults change. */
  members: Node[];
  warnings: Problem[];
  listLimit: number;
}

export function describePlan({ stack, reconciliation, roles, members, warnings, listLimit }: PlanInput): Plan {
  const newRoles = new Map(roles);
  for (const { after } of reconciliation.roles) if (after) newRoles.set(after.name, after);
  const effect = ({ before, after }: Step<Node>): FieldChange[] =>
    changedFields(effective(before, roles), effective(after, newRoles));

  const nodeChange = (step: Step<Node>): Change => {
    const { before, after } = step;
    const action = nodeAction(step);
    const fields = action === 'delete' ? [] : effect(step);
    if (action === 'adopt') fields.unshift({ field: 'stack', before: before?.stack ?? undefined, after: stack });
    // A value that moves between the role and the node changes nothing for Puppet, but is still a write.
    if (action === 'update' && fields.length === 0) {
      fields.push(...changedFields(before, after).map((change) => ({ ...change, field: `own ${change.field}` })));
    }
    return { kind: 'node', name: (after ?? before)?.certname ?? '', action, fields };
  };

  const written = new Set(reconciliation.nodes.map(({ before, after }) => (after ?? before)?.certname));
  const changedDefaults = new Map(reconciliation.roles.map((step) => [step.after?.name, changedDefaultNames(step)]));
  const reached = members.filter(
    ({ certname, role, params }) =>
      !written.has(certname) && changedDefaults.get(role)?.some((name) => !Object.hasOwn(params, name)),
  );
  const definitions = [
    ...reconciliation.statuses.map((step) => definitionChange('environment', step)),
    ...reconciliation.roles.map((step) => definitionChange('role', step)),
  ];

  const writtenRoles = new Set(reconciliation.roles.map(({ after }) => after?.name));
  const counts = { create: 0, update: 0, delete: 0, adopt: 0 };
  for (const step of reconciliation.nodes) counts[nodeAction(step)]++;
  // When the list is cut, what it keeps should be what can do harm.
  const byRisk = (['delete', 'adopt', 'update', 'create'] as const).flatMap((action) =>
    reconciliation.nodes.filter((step) => nodeAction(step) === action),
  );
  function* allChanges(): Generator<Change> {
    yield* definitions;
    for (const step of byRisk) yield nodeChange(step);
    for (const node of reached) {
      yield { kind: 'node', name: node.certname, action: 'reached', fields: effect({ before: node, after: node }) };
    }
  }
  const changes = firstChanges(allChanges(), listLimit);
  const kept = [...reconciliation.unchanged, ...reconciliation.nodes.flatMap(({ after }) => after ?? [])];
  return {
    stack,
    counts: {
      ...counts,
      reached: reached.length,
      unchanged: reconciliation.unchanged.length,
      definitions: definitions.length,
    },
    changes,
    unlisted: definitions.length + byRisk.length + reached.length - changes.length,
    notes: overrideNotes(kept),
    // Only about what is being written, or every plan would repeat them.
    warnings: warnings
      .filter(({ path: [section, name] }) =>
        section === 'nodes' ? written.has(String(name)) : writtenRoles.has(String(name)),
      )
      .slice(0, MAX_NOTES),
    brake: reconciliation.brake,
  };
}
