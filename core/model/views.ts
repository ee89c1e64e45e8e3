import type { EnvironmentView, NodeView, RoleView } from '../schemas/records.ts';
import type { DesiredNode } from '../schemas/stacks.ts';
import { isEmpty, sortKeys } from '../values/json.ts';
import { declaredEnvironment, isOverridden } from './placement.ts';
import type { Environment, Node, Role } from './records.ts';

// Records as the API shows them. Empty fields are left out, and the Go encapi's fields come first, in its order.

export function environmentView({ name, description }: Environment): EnvironmentView {
  return { name, ...(description && { description }) };
}

export function roleView(role: Role): RoleView {
  return {
    ...environmentView(role),
    ...(!isEmpty(role.default_params) && { default_params: sortKeys(role.default_params) }),
  };
}

export function nodeView(node: Node): NodeView {
  const overridden = isOverridden(node);
  return {
    certname: node.certname,
    role: node.role,
    environment: node.environment,
    params: isEmpty(node.params) ? undefined : sortKeys(node.params),
    previous_environment: node.previous_environment ?? undefined,
    classes: isEmpty(node.classes) ? undefined : sortKeys(node.classes),
    stack: node.stack ?? undefined,
    override_until: (overridden && node.override_until) || undefined,
    override_reason: (overridden && node.override_reason) || undefined,
  };
}

/** The declaration that leaves this node as it is. */
export function declaration(node: Node): DesiredNode {
  const { certname, role, params, classes } = nodeView(node);
  return { certname, role, environment: declaredEnvironment(node), params, classes };
}
