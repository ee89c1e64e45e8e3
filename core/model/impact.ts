/**
 * What a write does to a host, the most dangerous first. A host has the first that applies. It is reclassified when its
 * classes, their order, its environment or the set of class parameters that it is sent changes.
 */
export const IMPACTS = ['deleted', 'reclassified', 'loses_parameters', 'changed', 'added', 'unchanged'] as const;
export type Impact = (typeof IMPACTS)[number];

/** Counts by impact, to start from. */
export const NO_HOSTS = { deleted: 0, reclassified: 0, loses_parameters: 0, changed: 0, added: 0 };

/** No commit does this to a host that its plan did not name. */
export function isDangerous(impact: Impact | undefined): boolean {
  return impact === 'deleted' || impact === 'reclassified';
}

/** The brake counts these. */
export function isDisruptive(impact: Impact | undefined): boolean {
  return isDangerous(impact) || impact === 'loses_parameters';
}
