import { isEmpty } from '../values/json.ts';
import { statedOrder } from './class-order.ts';
import { sendingAllBut, unsentClasses } from './class-parameters.ts';
import { assignedTo, declaredEnvironment, type Placement } from './placement.ts';
import type { Environment, Group, Node, NodeValues, Role } from './records.ts';

// Records as a stack declares them, before they have an owner or an override.

/** The stack from which the declaring one may take the record over. */
type TakeOver = { take_from?: string };

export type DeclaredEnvironment = Omit<Environment, 'stack'> & TakeOver;
export type DeclaredRole = Omit<Role, 'stack'> & TakeOver;
export type DeclaredGroup = Omit<Group, 'stack'> & TakeOver;
export type DeclaredNode = Pick<Node, 'certname' | 'role'> & { environment: string | null } & NodeValues & TakeOver;

/** All that one stack declares. Where it has a list of roles or environments, its nodes may use no other. */
export interface DeclaredSet {
  environments?: DeclaredEnvironment[];
  roles?: DeclaredRole[];
  groups?: DeclaredGroup[];
  nodes: DeclaredNode[];
}

/** The values of a node that sets none. */
export const NO_VALUES: NodeValues = {
  params: {},
  classes: {},
  class_order: null,
  verbatim: false,
  send_class_params: true,
  enc_variables: true,
  strict_addresses: false,
};

/** A role or environment that is listed by its name alone. */
export function onlyNamed(name: string): DeclaredRole {
  return { name, description: '', default_params: {}, classes: {}, class_order: null };
}

/** Whether a listed role or environment is defined, not merely named. */
export function defines({ description, default_params = {}, classes = {} }: Partial<DeclaredRole>): boolean {
  return Boolean(description) || !isEmpty(default_params) || !isEmpty(classes);
}

/** The record that a declaration stands for. It keeps `class_order` and `send_class_params` only where they have an effect. */
export function toNode(
  declared: DeclaredNode,
  stack: string | null = null,
  placement: Placement = assignedTo(declared.environment),
): Node {
  const { certname, role, params, classes, verbatim, enc_variables, strict_addresses, not_secret } = declared;
  const class_order = statedOrder(role, Object.keys(classes), declared.class_order);
  const send_class_params = sendingAllBut(classes, unsentClasses(declared));
  return {
    certname,
    role,
    params,
    classes,
    class_order,
    verbatim,
    send_class_params,
    enc_variables,
    strict_addresses,
    ...(not_secret && { not_secret }),
    stack,
    placement,
  };
}

export function toGroup({ take_from: _, ...fields }: DeclaredGroup, stack: string | null = null): Group {
  return { ...fields, stack };
}

/** The declaration that leaves this node as it is. */
export function declarationOf(node: Node): DeclaredNode {
  const {
    certname,
    role,
    placement,
    params,
    classes,
    class_order,
    verbatim,
    send_class_params,
    enc_variables,
    strict_addresses,
    not_secret,
  } = node;
  const environment = declaredEnvironment(placement);
  return {
    certname,
    role,
    environment,
    params,
    classes,
    class_order,
    verbatim,
    send_class_params,
    enc_variables,
    strict_addresses,
    ...(not_secret && { not_secret }),
  };
}
