/**
 * What a write does to a host, the most dangerous first. A host has the first that applies. It is reclassified when its
 * classes, their order, its environment or the set of class parameters that it is sent changes. It is failing when rules on
 * facts leave it without an answer, so that nothing can be said of what it gets.
 */
export const IMPACTS = [
  'deleted',
  'failing',
  'reclassified',
  'loses_parameters',
  'changed',
  'added',
  'unchanged',
] as const;
export type Impact = (typeof IMPACTS)[number];

/** Counts by impact, to start from. */
export const NO_HOSTS: Record<Exclude<Impact, 'failing' | 'unchanged'>, number> & { failing?: number } = {
  deleted: 0,
  reclassified: 0,
  loses_parameters: 0,
  changed: 0,
  added: 0,
};

/** No commit does this to a host that its plan did not name. */
export function isDangerous(impact: Impact | undefined): boolean {
  return impact === 'deleted' || impact === 'failing' || impact === 'reclassified';
}

/** The brake counts these. */
export function isDisruptive(impact: Impact | undefined): boolean {
  return isDangerous(impact) || impact === 'loses_parameters';
}
