/** Where a node's values come from, lowest first. */
export const LAYER_NAMES = ['resolver', 'role', 'node', 'override'] as const;
export type LayerName = (typeof LAYER_NAMES)[number];
