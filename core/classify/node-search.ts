import { statusOf } from '../model/placement.ts';
import type { Node } from '../model/records.ts';
import type { NodeFilter } from '../schemas/records.ts';
import { wildcardTest } from '../text/wildcard.ts';
import { asHash, type Value } from '../values/value.ts';
import { classify, resolveFinally } from './classification.ts';
import type { Layering } from './layering.ts';
import { type Layer, ownLayers, type Resolution, type Resolved, valuesOf } from './resolve.ts';
import { readingsOf, readingTest } from './search-terms.ts';

// Finds nodes by what they get, wherever it comes from.

export type GetsFilter = Pick<NodeFilter, 'param' | 'class' | 'group'>;

/** A parameter that a filter found. That of a class is named as in Hiera: `ntp::server`. */
export type FoundParameter = [name: string, resolved: Resolved];

export function filtersByWhatNodesGet({ param = [], class: className, group }: GetsFilter): boolean {
  return param.length > 0 || className !== undefined || group !== undefined;
}

/** Those that encapi adds repeat the environment and the classes, so they are left to `restOfAnswer`. */
function parametersOf({ params, classes }: Resolution): FoundParameter[] {
  const found = [...params].filter(([, { layer }]) => layer.name !== 'encapi');
  for (const [className, its] of classes) {
    for (const [name, resolved] of its.params) found.push([`${className}::${name}`, resolved]);
  }
  return found;
}

/** The parameters that encapi adds, the role, the environment, and each class with all its parameters. */
function restOfAnswer(node: Node, layers: Layer[], resolution: Resolution): FoundParameter[] {
  const [own] = ownLayers(node);
  const entry = (name: string, value: Value, layer = own): FoundParameter => [name, { value, layer }];
  const { added } = classify(node, layers);
  const { classes } = valuesOf(resolution);
  const { role } = node;
  return [
    ...Object.entries(added).map(([name, value]) => entry(name, value, { name: 'encapi', values: {} })),
    entry('environment', statusOf(resolution.environment.value), resolution.environment.layer),
    ...(role === null ? [] : [entry('role', role)]),
    ...(role === null || resolution.classes.has(role) ? [] : [entry(role, {})]),
    ...Array.from(resolution.classes, ([name, { listed }]) =>
      entry(name, asHash(classes[name] ?? {}, node.verbatim), listed.layer),
    ),
  ];
}

/** Gives the function that finds what a term asks for. `rest` is called only if the term names some of it. */
function finderOf(
  term: string,
): (parameters: FoundParameter[], rest: () => FoundParameter[]) => FoundParameter | undefined {
  const readings = readingsOf(term).map((reading) => ({
    ...reading,
    fits: readingTest(reading),
    nameFits: wildcardTest(reading.name),
  }));
  return (parameters, rest) => {
    for (const { fits, nameFits, isBeyondParameters } of readings) {
      const found =
        parameters.find(([name, { value }]) => fits(name, value)) ??
        (isBeyondParameters && rest().find(([name, { value }]) => nameFits(name) && fits(name, value)));
      if (found) return found;
    }
    return undefined;
  };
}

/** Gives the test of a node. That returns the parameter found for each `param`, or undefined if the node does not fit. */
export function nodeTest(filter: GetsFilter, layering: Layering): (node: Node) => FoundParameter[] | undefined {
  const finders = (filter.param ?? []).map(finderOf);
  const classFits =
    filter.class === undefined ? undefined : wildcardTest(filter.class.replace(/^::/, '').toLowerCase());
  return (node) => {
    const layers = layering.below(node);
    if (filter.group !== undefined && !layers.some(({ group }) => group === filter.group)) return undefined;
    if (!classFits && finders.length === 0) return [];
    const shown = layering.shown(node);
    const resolution = resolveFinally(shown, layers);
    const classes = [node.role, ...resolution.classes.keys()];
    if (classFits && !classes.some((name) => name && classFits(name.toLowerCase()))) return undefined;
    const parameters = finders.length > 0 ? parametersOf(resolution) : [];
    const found = finders.map((find) => find(parameters, () => restOfAnswer(shown, layers, resolution)));
    return found.every((parameter) => parameter !== undefined) ? found : undefined;
  };
}
