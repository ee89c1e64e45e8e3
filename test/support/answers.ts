import { isDeepStrictEqual } from 'node:util';
import { load } from 'js-yaml';

// Judges a change of a host by its ENC documents alone, as Puppet would meet it.

function classesOf({ classes }) {
  if (Array.isArray(classes)) return classes.map((name) => [name, []]);
  return Object.entries(classes).map(([name, params]) => [name, Object.keys(params ?? {}).sort()]);
}

/** Each side is a list of the host's documents in the forms that count, or undefined if it has no answer. */
export function impactOn(before, after) {
  if (!before) return after ? 'added' : 'unchanged';
  if (!after) return 'deleted';
  const traits = (documents) => documents.map((text) => load(text)).map((its) => [classesOf(its), its.environment]);
  if (!isDeepStrictEqual(traits(before), traits(after))) return 'reclassified';
  const names = ([text]) => Object.keys(load(text).parameters);
  if (names(before).some((name) => !names(after).includes(name))) return 'loses_parameters';
  return isDeepStrictEqual(before, after) ? 'unchanged' : 'changed';
}
