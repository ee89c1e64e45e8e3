/** Where a node's values come from, lowest first. A group with a negative priority lies under the role. */
export const LAYER_NAMES = ['resolver', 'role', 'group', 'node', 'override'] as const;
export type LayerName = (typeof LAYER_NAMES)[number];
