import { roleDefaults } from '../model/exact.ts';
import type { DesiredNode, DesiredRole, DesiredSet } from '../schemas/stacks.ts';
import { defines } from '../schemas/stacks.ts';
import { type Classification, classify } from './classification.ts';
import { declaredToResolve, layersBelow } from './resolve.ts';

/** Gives what a declared node should get. A role that the set only names has the defaults that the server holds. */
export function declaredClassifier(
  desired: Pick<DesiredSet, 'roles'>,
  storedRoles: DesiredRole[],
): (node: DesiredNode) => Classification {
  const roles = [...storedRoles, ...(desired.roles ?? []).filter(defines)];
  const defaults = new Map(roles.map((role) => [role.name, roleDefaults(role)]));
  return (node) => classify(declaredToResolve(node), layersBelow(defaults.get(node.role)));
}
