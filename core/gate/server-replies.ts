import { exactJson } from '../values/exact-json.ts';
import { groupBy } from '../values/group-by.ts';
import { isHash, isScalar, namedEntries, type Value, valueAt } from '../values/value.ts';
import { type Attribute, type Catalog, type CatalogResource, exportsOf, typeOf } from './catalogs.ts';

// Reads what a Puppet Server replies to `POST /puppet/v4/catalog`: a catalog, and the lines that it logged for it.

function listAt(hash: Value | undefined, name: string): Value[] {
  const list = valueAt(hash, name);
  return Array.isArray(list) ? list : [];
}

/** Writes a value as catalog_writer.rb does, and adds the texts of its sensitive parts to `secrets`. */
function literal(value: Value, isSecret: boolean, secrets: string[]): string {
  if (value === null) return 'undef';
  if (isScalar(value)) {
    if (isSecret && typeof value !== 'boolean') secrets.push(String(value));
    return exactJson(value);
  }
  if (Array.isArray(value)) return `[${value.map((item) => literal(item, isSecret, secrets)).join(', ')}]`;
  if (valueAt(value, '__ptype') === 'Sensitive')
    return `Sensitive(${literal(valueAt(value, '__pvalue') ?? null, true, secrets)})`;
  const entries = namedEntries(value).map(
    ([key, item]) => `${exactJson(key)} => ${literal(item, isSecret && key !== '__ptype', secrets)}`,
  );
  return `{${entries.join(', ')}}`;
}

function parameterOf(resource: Value, name: string): Value | undefined {
  return valueAt(valueAt(resource, 'parameters'), name);
}

function showsNoDiff(resource: Value): boolean {
  return ['false', 'no'].includes(String(parameterOf(resource, 'show_diff')));
}

function namesAt(resource: Value, ...parameters: string[]): Value[] {
  return parameters.flatMap((name) => parameterOf(resource, name) ?? []);
}

/** The attributes that Puppet would not log. A fragment of puppetlabs-concat is as quiet as its file. */
function unlogged(resource: Value, quietTargets: Set<Value | undefined>): string[] {
  const isQuietFragment =
    valueAt(resource, 'type') === 'Concat_fragment' &&
    namesAt(resource, 'target', 'tag').some((name) => quietTargets.has(name));
  const quiet = showsNoDiff(resource) || isQuietFragment ? ['content', 'value'] : [];
  return [...listAt(resource, 'sensitive_parameters').map(String), ...quiet];
}

/** On this route Puppet Server 7 turns into text what an agent gets as a Binary, an Integer key and the like. It logs each. */
const CONVERTED = /^(.* contains .*?)\. It will be converted to the String /s;

export function catalogInReply(reply: Value): Catalog {
  const catalog = valueAt(reply, 'catalog');
  const listed = listAt(catalog, 'resources');
  if (listed.length === 0 || !listed.every(isHash)) throw new Error('the answer is not a catalog');
  const edges = groupBy(listAt(catalog, 'edges'), (edge) => String(valueAt(edge, 'target')));
  const quietFiles = listed.filter((its) => valueAt(its, 'type') === 'Concat_file' && showsNoDiff(its));
  const quietTargets = new Set(quietFiles.flatMap((file) => [valueAt(file, 'title'), ...namesAt(file, 'path', 'tag')]));
  const conversions = logsInReply(reply).flatMap((line) => line.match(CONVERTED)?.[1] ?? []);
  const secrets: string[] = [];
  const resources = listed.map((resource): CatalogResource => {
    const ref = `${valueAt(resource, 'type')}[${valueAt(resource, 'title')}]`;
    const marked = unlogged(resource, quietTargets);
    const sensitive: string[] = [];
    const attributes = namedEntries(valueAt(resource, 'parameters')).map(([name, value]): [string, Attribute] => {
      const isMarked = marked.includes(name);
      if (typeof value === 'string' && !isMarked) return [name, value];
      const known = secrets.length;
      const text = literal(value, isMarked, secrets);
      if (isMarked || secrets.length > known) sensitive.push(name);
      return [name, [isMarked ? `Sensitive(${text})` : text]];
    });
    if (valueAt(resource, 'exported') === true) attributes.push(['exported', ['true']]);
    const converted = conversions.filter((line) => line.startsWith(`${ref}['`)).map((line) => line.slice(ref.length));
    if (converted.length > 0) attributes.push(['data types', converted.join('\n')]);
    const containers = (edges.get(ref) ?? []).map((edge) => String(valueAt(edge, 'source')));
    return {
      ref,
      attributes: Object.fromEntries(attributes),
      sensitive,
      tags: listAt(resource, 'tags').map(String).sort().join(', '),
      containers: containers.sort().join(', '),
    };
  });
  return { environment: String(valueAt(catalog, 'environment')), resources, secrets, decrypted: [] };
}

/** Puppet Server 7 turns a Deferred into text on this route, and gives only the type of an argument such as a Binary or a Sensitive. */
export function resourceWithElidedArgument({ resources }: Catalog): CatalogResource | undefined {
  // The pattern alone would scan a long script again from each call in it.
  const isElided = (text: string): boolean => text.includes('Instance of ') && /\w\(\{.*Instance of [A-Z]/s.test(text);
  return resources.find(({ attributes }) => Object.values(attributes).map(String).some(isElided));
}

export function logsInReply(reply: Value): string[] {
  return listAt(reply, 'logs').map((entry) => String(valueAt(entry, 'message')));
}

const OVERRIDDEN = /^The node parameter '(\w+)' for node '.*' was already set to '.*'\. It could not be set to '(.*)'$/;

/** A server warns with its own value of each server fact that a node's facts have overridden. */
export function overriddenIn(logs: string[]): Record<string, string> {
  return Object.fromEntries(logs.map((line) => line.match(OVERRIDDEN)?.slice(1)).filter((pair) => pair !== undefined));
}

/** For each type, how many resources its collectors found in each round. A host's own exports count in every round. */
export function collectedIn(debugLogs: string[]): Map<string, number[]> {
  const collected = new Map<string, number[]>();
  for (const line of debugLogs) {
    const [, count, type] = line.match(/^Collected (\d+) (\S+) resources? in /) ?? [];
    if (type) collected.set(type, [...(collected.get(type) ?? []), Number(count)]);
  }
  return collected;
}

/**
 * A catalog on this route does not show whether the host collects a resource that it exports itself, although only then
 * does its agent get that resource. Returns the types for which the counts of the two compiles leave that open.
 */
export function unclearOwnExports(catalog: Catalog, oldLogs: string[], newLogs: string[]): string[] {
  const [old, next] = [oldLogs, newLogs].map(collectedIn);
  return [...groupBy(exportsOf(catalog), typeOf)].flatMap(([type, exported]) => {
    const [before = [], after = []] = [old, next].map((its) => its?.get(type)?.filter((count) => count > 0));
    const isPartial = after.some((count) => count < exported.length);
    return isPartial || String(before) !== String(after) ? [type] : [];
  });
}

/** The functions with which a manifest reads PuppetDB: its own, and those of the module puppetdbquery. */
export const QUERY_FUNCTIONS = [
  'puppetdb_query',
  'query_nodes',
  'query_resources',
  'query_facts',
  'puppetdb_lookup_key',
];

/** A number that grows with each query of PuppetDB, from the status of a server's profiler. Nothing if the profiler is off. */
export function queryCountIn(status: Value): number | undefined {
  const metrics = valueAt(valueAt(status, 'status'), 'experimental');
  if (!Array.isArray(valueAt(metrics, 'puppetdb-metrics'))) return undefined;
  // The status lists only the slowest functions, but always has the queries that go through PuppetDB's own library.
  return [
    ...listAt(metrics, 'puppetdb-metrics').filter((its) => valueAt(its, 'metric') === 'query'),
    ...listAt(metrics, 'function-metrics').filter((its) => QUERY_FUNCTIONS.includes(String(valueAt(its, 'function')))),
  ].reduce((sum: number, its) => sum + Number(valueAt(its, 'count')), 0);
}
