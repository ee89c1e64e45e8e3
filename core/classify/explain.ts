import { flatten } from '../model/field-changes.ts';
import { declaredEnvironment, isOverridden } from '../model/placement.ts';
import type { Node } from '../model/records.ts';
import type { Origin } from '../schemas/history.ts';
import { compareText, type JsonObject } from '../values/json.ts';

/** Each value that a node gets, with the layer that won and those that lost. */
export function origins(node: Node, roleDefaults: JsonObject, resolved: JsonObject = {}): Origin[] {
  const { role, params, classes } = node;
  const layers: [Origin['layer'], JsonObject][] = [
    ['resolver', { params: resolved }],
    ['role', { params: roleDefaults }],
    ['node', { role, environment: declaredEnvironment(node), params, classes }],
    ['override', isOverridden(node) ? { environment: node.environment } : {}],
  ];
  const winners = new Map<string, Origin>();
  for (const [layer, record] of layers) {
    for (const [field, value] of flatten(record)) {
      const loser = winners.get(field);
      const overrides = loser ? [{ layer: loser.layer, value: loser.value }, ...loser.overrides] : [];
      winners.set(field, { field, value, layer, overrides });
    }
  }
  const order = (field: string): string => ({ role: '0', environment: '1' })[field] ?? field;
  return [...winners.values()].sort((a, b) => compareText(order(a.field), order(b.field)));
}

/** The Hiera files of a role and of its parent, each with its encrypted twin. */
export function hieraFiles(role: string): string[] {
  const parts = role.split('::');
  const levels = parts.length > 2 ? [parts.slice(0, -1), parts] : [parts];
  return levels.flatMap((level) => ['yaml', 'eyaml'].map((ending) => `hieradata/${level.join('/')}.${ending}`));
}
