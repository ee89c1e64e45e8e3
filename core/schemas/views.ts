import { shownValues } from '../model/node-fields.ts';
import { declaredEnvironment, overrideOf } from '../model/placement.ts';
import { DEFAULT_PRIORITY, type Environment, type Group, type Node, type Role } from '../model/records.ts';
import { isEmpty, sortKeys } from '../values/json.ts';
import type { GroupView } from './groups.ts';
import type { EnvironmentView, NodeView, RoleView } from './records.ts';
import type { DesiredGroup, DesiredNode } from './stacks.ts';

// Records as the API shows them. Empty fields are left out, and the Go encapi's fields come first, in its order.

export function environmentView({ name, description }: Environment): EnvironmentView {
  return { name, ...(description && { description }) };
}

export function roleView(role: Role): RoleView {
  return {
    ...environmentView(role),
    ...(!isEmpty(role.default_params) && { default_params: sortKeys(role.default_params) }),
    ...(!isEmpty(role.classes) && { classes: sortKeys(role.classes) }),
    ...(role.exact && { exact: role.exact }),
  };
}

export function groupView(group: Group): GroupView {
  const { name, description, match, priority, admit, stack } = group;
  const { params, classes, exact } = shownValues(group);
  return {
    name,
    description: description || undefined,
    match: sortKeys(match),
    priority,
    admit: admit ?? undefined,
    params,
    classes,
    exact,
    stack: stack ?? undefined,
  };
}

/** The declaration that leaves this group as it is. */
export function groupDeclaration(group: Group): DesiredGroup {
  const { stack: _, ...view } = groupView(group);
  return { ...view, priority: view.priority === DEFAULT_PRIORITY ? undefined : view.priority };
}

export function nodeView(node: Node): NodeView {
  const { certname, role, placement, stack } = node;
  const { params, ...laterFields } = shownValues(node);
  return {
    certname,
    role,
    environment: placement.environment,
    params,
    previous_environment: placement.previous ?? undefined,
    ...laterFields,
    stack: stack ?? undefined,
    override_until: overrideOf(placement)?.until || undefined,
    override_reason: overrideOf(placement)?.reason || undefined,
  };
}

/** The declaration that leaves this node as it is. */
export function declaration(node: Node): DesiredNode {
  return {
    certname: node.certname,
    role: node.role,
    environment: declaredEnvironment(node.placement),
    ...shownValues(node),
  };
}
