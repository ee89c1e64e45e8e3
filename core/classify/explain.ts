import { NO_ROLE } from '../model/class-order.ts';
import { exactYaml, flatten, INCLUDED } from '../model/field-changes.ts';
import type { Origin } from '../schemas/history.ts';
import { compareText, type Json } from '../values/json.ts';
import { plainOf, type Value } from '../values/value.ts';
import type { Resolution, Resolved } from './resolve.ts';

function shown(value: Value): { value: Json; exact?: string } {
  return { value: plainOf(value), exact: exactYaml(value) };
}

function origin(field: string, { value, layer, overrides }: Resolved): Origin {
  return {
    field,
    ...shown(value),
    layer,
    overrides: overrides.map((lost) => ({ layer: lost.layer, ...shown(lost.value) })),
  };
}

function prefixed(prefix: string, values: Map<string, Resolved>): Origin[] {
  return Array.from(values, ([key, resolved]) => origin(`${prefix}.${key}`, resolved));
}

/** Each value that a node gets as a flat field, with the layer that won and those that lost. */
export function origins({ role, environment, params, classes, delivery }: Resolution): Origin[] {
  const ofClasses = [...classes].flatMap(([name, { listed, params: its }]) => [
    origin(`classes.${name}`, {
      value: INCLUDED,
      layer: listed.layer,
      overrides: listed.overrides.map(({ layer }) => ({ layer, value: INCLUDED })),
    }),
    ...prefixed(`classes.${name}`, its),
  ]);
  return [
    ...(role.value === NO_ROLE ? [] : [origin('role', role)]),
    ...(delivery.no_environment && environment.layer === 'node' ? [] : [origin('environment', environment)]),
    ...Object.entries(flatten(delivery)).map(([field, value]) =>
      origin(field, { value, layer: 'node', overrides: [] }),
    ),
    ...[...prefixed('params', params), ...ofClasses].sort((a, b) => compareText(a.field, b.field)),
  ];
}

/** The Hiera files of a role and of its parent, each with its encrypted twin. */
export function hieraFiles(role: string): string[] {
  if (role === NO_ROLE) return [];
  const parts = role.split('::');
  const levels = parts.length > 2 ? [parts.slice(0, -1), parts] : [parts];
  return levels.flatMap((level) => ['yaml', 'eyaml'].map((ending) => `hieradata/${level.join('/')}.${ending}`));
}
