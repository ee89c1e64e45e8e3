import type { Group, Role } from '../model/records.ts';
import { isEmpty } from '../values/json.ts';
import { nameOfStep, type Steps } from './steps.ts';

/** What a node that the database has lost is still served with. */
export interface RetainedLayers {
  /** Its role, if that gives it any values. */
  role?: string;
  groups: string[];
}

/**
 * Why `steps` need an explicit go-ahead after the database has lost nodes: one would come back before the values of its
 * role or its groups have. `retained` is by certname.
 */
export function lostLayersReason(
  steps: Steps,
  stored: { role: Map<string, Role>; group: Map<string, Group> },
  retained: Map<string, RetainedLayers>,
): string | undefined {
  const written = new Map(steps.role.map(({ after }) => [after?.name, after]));
  const writtenGroups = new Set(steps.group.map(nameOfStep));
  const isBare = (role: Role | undefined): boolean =>
    !role?.stack && isEmpty(role?.default_params ?? {}) && isEmpty(role?.classes ?? {});
  for (const { after: node } of steps.node) {
    const layers = node && retained.get(node.certname);
    if (!node || !layers) continue;
    const start = `${node.certname} would come back without`;
    if (layers.role === node.role && isBare(written.get(layers.role) ?? stored.role.get(layers.role))) {
      const advice = 'first apply the stack that defines that role, or set them with encapi role set';
      return `${start} the defaults of ${node.role}, which the database has lost; ${advice}`;
    }
    const group = layers.groups.find((name) => !stored.group.has(name) && !writtenGroups.has(name));
    if (group) return `${start} group ${group}, which the database has lost; first apply the stack that declares it`;
  }
  return undefined;
}
