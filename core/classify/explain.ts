import { Problems } from '../errors/problem.ts';
import { reasonsFor } from '../match/reasons.ts';
import { subjectOf } from '../match/subject.ts';
import { NO_ROLE } from '../model/class-order.ts';
import { exactYaml, flatten, INCLUDED } from '../model/field-changes.ts';
import type { Group, Node } from '../model/records.ts';
import type { Explanation, Origin } from '../schemas/history.ts';
import { warnOfUnsentParameters } from '../validate/records.ts';
import { compareText, type Json } from '../values/json.ts';
import { type Params, plainOf, type Value } from '../values/value.ts';
import { classesWithSharedParameters, resolveFinally } from './classification.ts';
import { type Layering, overResolver } from './layering.ts';
import { type Layer, type Resolution, type Resolved, toResolve } from './resolve.ts';
import { TieFinder, tieText } from './ties.ts';

function shown(value: Value): { value: Json; exact?: string } {
  return { value: plainOf(value), exact: exactYaml(value) };
}

/** With `value`, that is shown for each layer instead of what the layer holds. */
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
export function origins({ role, environment, params, classes, delivery }: Resolution): Origin[] {
  const ofClasses = [...classes].flatMap(([name, { listed, params: its }]) => [
    origin(`classes.${name}`, listed, INCLUDED),
    ...prefixed(`classes.${name}`, its),
  ]);
  return [
    ...(role.value === NO_ROLE ? [] : [origin('role', role)]),
    ...(delivery.no_environment && environment.layer.name === 'node' ? [] : [origin('environment', environment)]),
    ...Object.entries(flatten(delivery)).map(([field, value]) => origin(field, { value, layer: role.layer })),
    ...[...prefixed('params', params), ...ofClasses].sort((a, b) => compareText(a.field, b.field)),
  ];
}

/** The Hiera files of a role and of its parent, each with its encrypted twin. */
export function hieraFiles(role: string): string[] {
  if (role === NO_ROLE) return [];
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

/** Everything but who set each value. `admitting` are the groups that would admit a host that is not listed. */
export function explanationOf(node: Node, layering: Layering, admitting: Group[], resolved?: Params): Explanation {
  const subject = subjectOf(node);
  const layers = layering.below(subject);
  const admitted_by = admitting[0]?.name;
  const values = origins(resolveFinally(toResolve(node), overResolver(layers, resolved))).flatMap((its): Origin[] => {
    if (admitted_by === undefined || its.layer !== 'node') return [its];
    return ['role', 'environment'].includes(its.field) ? [{ ...its, layer: 'group', group: admitted_by }] : [];
  });
  const groups = layering.groups.matching(subject).reverse();
  const problems = new Problems();
  const sent = classesWithSharedParameters(layers);
  warnOfUnsentParameters(node.classes, (name) => node.verbatim || sent.includes(name), ['classes'], problems);
  tieWarnings(node, layers, admitting, problems);
  return {
    certname: node.certname,
    role: node.role,
    environment: node.placement.environment,
    admitted_by,
    groups:
      groups.length > 0
        ? groups.map(({ name, priority, stack, match }) => ({
            name,
            priority,
            stack,
            because: reasonsFor(match, subject),
          }))
        : undefined,
    values,
    hiera_files: hieraFiles(node.role),
    warnings: problems.warnings.length > 0 ? problems.warnings : undefined,
  };
}
