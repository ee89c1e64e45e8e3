import type { Node } from '../model/records.ts';
import type { NodeFilter } from '../schemas/records.ts';
import { wildcardTest } from '../text/wildcard.ts';
import { entriesOf, isScalar, type Value } from '../values/value.ts';
import { classify, resolveFinally } from './classification.ts';
import type { Layering } from './layering.ts';
import type { Layer, Resolution, Resolved } from './resolve.ts';

// Finds nodes by what they get, wherever it comes from.

export type GetsFilter = Pick<NodeFilter, 'param' | 'class' | 'group'>;

/** A parameter that a filter found. That of a class is named as in Hiera: `ntp::server`. */
export type FoundParameter = [name: string, resolved: Resolved];

export function filtersByWhatNodesGet({ param = [], class: className, group }: GetsFilter): boolean {
  return param.length > 0 || className !== undefined || group !== undefined;
}

function hasScalar(value: Value, fits: (text: string) => boolean): boolean {
  if (isScalar(value)) return fits(String(value));
  if (Array.isArray(value)) return value.some((item) => hasScalar(item, fits));
  return entriesOf(value).some(([, item]) => hasScalar(item, fits));
}

/** `NAME=VALUE`, `NAME: VALUE` as pages show it, or a value alone for any name. */
function parseTerm(term: string): { name: string; pattern: string } {
  const [, name, pattern = term] = term.match(/^\s*(?:\$(?:::)?)?([\w.:*-]*?)\s*(?:=|: )(.*)$/s) ?? [];
  return { name: name || '*', pattern: pattern.trim() };
}

/** A list or hash fits if a value in it does. */
function parameterTest({ name, pattern }: ReturnType<typeof parseTerm>): (parameter: FoundParameter) => boolean {
  const nameFits = wildcardTest(name);
  const valueFits = wildcardTest(pattern);
  return ([its, { value }]) => nameFits(its) && (pattern === '*' || hasScalar(value, valueFits));
}

/** They repeat the environment and the classes, so they are searched only by name. */
function addedParameters(node: Node, layers: Layer[]): FoundParameter[] {
  const { added } = classify(node, layers);
  return Object.entries(added).map(([name, value]) => [name, { value, layer: { name: 'encapi', values: {} } }]);
}

function parametersOf({ params, classes }: Resolution): FoundParameter[] {
  const ofClasses = [...classes].flatMap(([className, its]) =>
    Array.from(its.params, ([name, resolved]): FoundParameter => [`${className}::${name}`, resolved]),
  );
  return [...params, ...ofClasses];
}

/** Gives the test of a node. That returns the parameter found for each `param`, or undefined if the node does not fit. */
export function nodeTest(filter: GetsFilter, layering: Layering): (node: Node) => FoundParameter[] | undefined {
  const terms = (filter.param ?? []).map(parseTerm);
  const tests = terms.map(parameterTest);
  const namesAdded = terms.some(({ name }) => name.startsWith('enc_'));
  const classFits =
    filter.class === undefined ? undefined : wildcardTest(filter.class.replace(/^::/, '').toLowerCase());
  return (node) => {
    const layers = layering.below(node);
    if (filter.group !== undefined && !layers.some(({ group }) => group === filter.group)) return undefined;
    if (!classFits && tests.length === 0) return [];
    const resolution = resolveFinally(layering.shown(node), layers);
    const classes = [node.role, ...resolution.classes.keys()];
    if (classFits && !classes.some((name) => name && classFits(name.toLowerCase()))) return undefined;
    const parameters = tests.length > 0 ? parametersOf(resolution) : [];
    if (namesAdded) parameters.push(...addedParameters(node, layers));
    const found = tests.map((fits) => parameters.find(fits));
    return found.every((parameter) => parameter !== undefined) ? found : undefined;
  };
}
