import { declarationOf } from '../model/declarations.ts';
import { changedFields, type FieldChange } from '../model/field-changes.ts';
import { overrideOf, statusesOf } from '../model/placement.ts';
import type { Environment, Group, Node, Role } from '../model/records.ts';
import type { GroupView } from '../schemas/groups.ts';
import type { NodeView, RoleView } from '../schemas/records.ts';
import { type JsonObject, sortKeys } from '../values/json.ts';
import { decodeFields, encodeGroup, encodeNode, encodeRole } from './records.ts';

// Records as replies show them. Empty fields are left out, and the Go encapi's fields come first, in its order.

const SORTED_FIELDS = ['params', 'default_params', 'classes', 'match'];

/** Postgres keeps the keys of JSON in an order of its own. */
function withSortedKeys<Encoded extends object>(encoded: Encoded): Encoded {
  const fields = encoded as JsonObject;
  for (const field of SORTED_FIELDS) if (fields[field]) fields[field] = sortKeys(fields[field]);
  return encoded;
}

export function definitionView(definition: Environment | Role): RoleView {
  return withSortedKeys(encodeRole(definition));
}

export function groupView(group: Group): GroupView {
  return { ...exportedGroup(group), priority: group.priority, stack: group.stack ?? undefined };
}

export function nodeView(node: Node): NodeView {
  const { certname, role, params, environment: _, ...laterFields } = exportedNode(node);
  const { environment, previous } = statusesOf(node.placement);
  return {
    certname,
    role,
    environment,
    params,
    previous_environment: previous ?? undefined,
    ...laterFields,
    stack: node.stack ?? undefined,
    override_until: overrideOf(node.placement)?.until || undefined,
    override_reason: overrideOf(node.placement)?.reason || undefined,
  };
}

/** The changed fields between two rows of the history. */
export function changedRowFields(before: JsonObject | null, after: JsonObject | null): FieldChange[] {
  return changedFields(before ? decodeFields(before) : undefined, after ? decodeFields(after) : undefined);
}

export function exportedGroup(group: Group): ReturnType<typeof encodeGroup> {
  return withSortedKeys(encodeGroup(group));
}

export function exportedNode(node: Node): ReturnType<typeof encodeNode> {
  return withSortedKeys(encodeNode(declarationOf(node)));
}
