import { NO_ROLE } from '../codec/records.ts';
import { Problems } from '../errors/problem.ts';
import { reasonsFor } from '../match/reasons.ts';
import { asSent, unsentParameters } from '../model/class-parameters.ts';
import { exactYaml, flatten, INCLUDED, UNSENT } from '../model/field-changes.ts';
import { byPrecedence } from '../model/layers.ts';
import { statusOf } from '../model/placement.ts';
import type { Group, Node } from '../model/records.ts';
import type { Explanation, Origin } from '../schemas/history.ts';
import { compareText, type Json, sortedEntries } from '../values/json.ts';
import { type Params, plainOf, type Value } from '../values/value.ts';
import { resolveFinally } from './classification.ts';
import { type Layering, resolverLayer } from './layering.ts';
import { type Layer, ownLayers, type Resolved } from './resolve.ts';
import { TieFinder, tieText } from './ties.ts';

function shown(value: Value): { value: Json; exact?: string } {
  return { value: plainOf(value), exact: exactYaml(value) };
}

/** If `value` is given, each layer shows that in place of what it holds. */
function origin(field: string, resolved: Resolved, value?: Value): Origin {
  const overrides: Origin['overrides'] = [];
  for (let lost = resolved.replaced; lost; lost = lost.replaced) {
    overrides.push({ layer: lost.layer.name, group: lost.layer.group, ...shown(value ?? lost.value) });
  }
  const { name, group } = resolved.layer;
  return { field, ...shown(value ?? resolved.value), layer: name, group, overrides };
}

function prefixed(prefix: string, values: Map<string, Resolved>): Origin[] {
  return Array.from(values, ([key, resolved]) => origin(`${prefix}.${key}`, resolved));
}

/** Each value that a node gets as a flat field, with the layer that won and those that lost. */
export function origins(node: Node, layers: Layer[]): Origin[] {
  const { environment, params, classes } = resolveFinally(asSent(node), layers);
  const [own] = ownLayers(node);
  const { role, class_order, verbatim, send_class_params, enc_variables, strict_addresses } = node;
  const lacking = own.values.environment === null ? null : undefined;
  const ownFields = flatten({
    class_order,
    verbatim,
    send_class_params,
    enc_variables,
    strict_addresses,
    environment: lacking,
  });
  const sharedOrders = layers.toSorted(byPrecedence).flatMap((layer) => {
    const value = layer.values.class_order;
    return value ? origin('class_order', { value, layer }) : [];
  });
  const unsent = Object.entries(unsentParameters(node)).flatMap(([name, its]) =>
    sortedEntries(its).map(([key, value]) => origin(`${UNSENT}classes.${name}.${key}`, { value, layer: own })),
  );
  const ofClasses = [...classes].flatMap(([name, { listed, params: its }]) => [
    origin(`classes.${name}`, listed, INCLUDED),
    ...prefixed(`classes.${name}`, its),
  ]);
  return [
    ...(role === null ? [] : [origin('role', { value: role, layer: own })]),
    ...(environment.value === null ? [] : [origin('environment', environment)]),
    ...Object.entries(ownFields).map(([field, value]) => origin(field, { value, layer: own })),
    ...sharedOrders.reverse(),
    ...[...prefixed('params', params), ...ofClasses].sort((a, b) => compareText(a.field, b.field)),
    ...unsent,
  ];
}

/** The Hiera files of a role and of its parent, each with its encrypted twin. */
export function hieraFiles(role: string | null): string[] {
  if (role === null) return [];
  const parts = role.split('::');
  const levels = parts.length > 1 ? [parts.slice(0, -1), parts] : [parts];
  return levels.flatMap((level) => ['yaml', 'eyaml'].map((ending) => `hieradata/${level.join('/')}.${ending}`));
}

function tieWarnings(node: Node, layers: Layer[], admitting: Group[], problems: Problems): void {
  const outcome = (group?: string): string => `group ${group} wins, because it is first by name`;
  for (const tie of new TieFinder().tiesOf(node, layers)) {
    problems.warn('tie', tie.key, `${tieText(tie, node.role)}; ${outcome(tie.layers[0].group)}`);
  }
  const [first, ...others] = admitting;
  for (const { name, priority } of others.filter((other) => other.priority === first?.priority)) {
    const message = `group ${first?.name} and group ${name}, both of priority ${priority}, admit this host`;
    problems.warn('tie', ['admit'], `${message}; ${outcome(first?.name)}`);
  }
}

/** Explains everything except who set each value. `admitting` are the groups that would admit a host that is not listed. */
export function explanationOf(
  node: Node,
  layering: Layering,
  admitting: Group[],
  resolved?: Params,
  showsFacts = false,
): Explanation {
  const layers = layering.below(node);
  const own = layering.shown(node);
  const admitted_by = admitting[0]?.name;
  const values = origins(own, [resolverLayer(layering.shown({ params: resolved }).params), ...layers]).flatMap(
    (its): Origin[] => {
      if (admitted_by === undefined || its.layer !== 'node') return [its];
      return ['role', 'environment'].includes(its.field) ? [{ ...its, layer: 'group', group: admitted_by }] : [];
    },
  );
  const groups = layering.groups.matching(node).map(layering.shown).reverse();
  const problems = new Problems();
  // A tie that facts reveal has no winner.
  if (layering.failureOf(node.certname, admitted_by ? undefined : node)?.code !== 'conflict')
    tieWarnings(own, layers, admitting, problems);
  return {
    certname: node.certname,
    role: node.role ?? NO_ROLE,
    environment: statusOf(node.placement.environment),
    admitted_by,
    groups:
      groups.length > 0
        ? groups.map(({ name, priority, stack, match }) => ({
            name,
            priority,
            stack,
            because: reasonsFor(match, layering.groups.subjectOf(own), showsFacts),
          }))
        : undefined,
    values,
    hiera_files: hieraFiles(node.role),
    warnings: problems.warnings.length > 0 ? problems.warnings : undefined,
  };
}
