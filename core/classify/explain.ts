import { INCLUDED } from '../model/field-changes.ts';
import type { NodeField } from '../model/node-fields.ts';
import type { Origin } from '../schemas/history.ts';
import { compareText } from '../values/json.ts';
import type { Resolution, Resolved } from './resolve.ts';

function prefixed(prefix: string, values: Map<string, Resolved>): Origin[] {
  return Array.from(values, ([key, resolved]) => ({ field: `${prefix}.${key}`, ...resolved }));
}

/** Each value that a node gets as a flat field, with the layer that won and those that lost. */
export function origins({ role, environment, params, classes }: Resolution): Origin[] {
  const ofFields: Record<NodeField, Origin[]> = {
    params: prefixed('params', params),
    classes: [...classes].flatMap(([name, { listed, params: its }]) => [
      {
        field: `classes.${name}`,
        value: INCLUDED,
        layer: listed.layer,
        overrides: listed.overrides.map(({ layer }) => ({ layer, value: INCLUDED })),
      },
      ...prefixed(`classes.${name}`, its),
    ]),
  };
  const sorted = Object.values(ofFields)
    .flat()
    .sort((a, b) => compareText(a.field, b.field));
  return [{ field: 'role', ...role }, { field: 'environment', ...environment }, ...sorted];
}

/** The Hiera files of a role and of its parent, each with its encrypted twin. */
export function hieraFiles(role: string): string[] {
  const parts = role.split('::');
  const levels = parts.length > 2 ? [parts.slice(0, -1), parts] : [parts];
  return levels.flatMap((level) => ['yaml', 'eyaml'].map((ending) => `hieradata/${level.join('/')}.${ending}`));
}
