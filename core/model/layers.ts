import { compareText } from '../values/json.ts';

/** Where a node's values come from. `encapi` gives only `enc_env` and `enc_role`. */
export const LAYER_NAMES = ['resolver', 'role', 'group', 'node', 'override', 'encapi'] as const;
export type LayerName = (typeof LAYER_NAMES)[number];

export const ROLE_PRIORITY = 0;

/** What decides the place of a layer. Roles and groups have a priority, and a group also has its name. */
export interface LayerRank {
  name: LayerName;
  priority?: number;
  group?: string;
}

/**
 * The precedence of layers, as a comparator that puts the lowest first. The role and the groups go by their priorities.
 * At equal priority a group beats the role, and the group that is first by name beats the others.
 */
export function byPrecedence(a: LayerRank, b: LayerRank): number {
  const priorities = a.priority === undefined || b.priority === undefined ? 0 : a.priority - b.priority;
  return (
    priorities || LAYER_NAMES.indexOf(a.name) - LAYER_NAMES.indexOf(b.name) || compareText(b.group ?? '', a.group ?? '')
  );
}

export function rankOfGroup({ name, priority }: { name: string; priority: number }): LayerRank {
  return { name: 'group', group: name, priority };
}
