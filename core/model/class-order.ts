import { compareText } from '../values/json.ts';

/** The role of a node that has none. In SQL it is null. */
export const NO_ROLE = '';

/**
 * The classes of a node in the order in which they are served: those that `stated` names as it has them, and the
 * others after them by name. The role comes first unless `stated` places it. `encapi_internal.class_list` repeats this in SQL.
 */
export function orderedClasses(role: string, further: string[], stated?: string[] | null): string[] {
  const roles = role === NO_ROLE ? [] : [role];
  const byName = [...roles, ...further.filter((name) => name !== role).sort(compareText)];
  if (!stated) return byName;
  const present = new Set(byName);
  const placed = stated.filter((name) => present.has(name));
  return [...new Set([...(placed.includes(role) ? [] : roles), ...placed, ...byName])];
}
