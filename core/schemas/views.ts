import { shownValues } from '../model/node-fields.ts';
import { declaredEnvironment, overrideOf } from '../model/placement.ts';
import type { Environment, Node, Role } from '../model/records.ts';
import { isEmpty, sortKeys } from '../values/json.ts';
import type { EnvironmentView, NodeView, RoleView } from './records.ts';
import type { DesiredNode } from './stacks.ts';

// Records as the API shows them. Empty fields are left out, and the Go encapi's fields come first, in its order.

export function environmentView({ name, description }: Environment): EnvironmentView {
  return { name, ...(description && { description }) };
}

export function roleView(role: Role): RoleView {
  return {
    ...environmentView(role),
    ...(!isEmpty(role.default_params) && { default_params: sortKeys(role.default_params) }),
    ...(role.exact && { exact: role.exact }),
  };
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
