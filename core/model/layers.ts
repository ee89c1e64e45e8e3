/**
 * Where a node's values come from, lowest first. A group with a negative priority lies under the role.
 * `encapi` gives only `enc_env` and `enc_role`.
 */
export const LAYER_NAMES = ['resolver', 'role', 'group', 'node', 'override', 'encapi'] as const;
export type LayerName = (typeof LAYER_NAMES)[number];
