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
  const entries = namedEntries(value).map(([key, item]) => `${exactJson(key)} => ${literal(item, isSecret, secrets)}`);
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
  return { environment: String(valueAt(catalog, 'environment')), resources, secrets };
}

/** Puppet Server 7 turns a Deferred into text on this route, and leaves its sensitive arguments out. */
export function resourceWithElidedSecret({ resources }: Catalog): CatalogResource | undefined {
  return resources.find(({ attributes }) =>
    Object.values(attributes).some((value) => String(value).includes('Instance of Sensitive[')),
  );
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

const SECRET_LEVEL = /eyaml|secret|encrypt|vault/i;

/** The parts of the log of one lookup that are about a secret: by `convert_to`, or by the name of a level or a file. */
function secretPlaces(lookup: string): string[] {
  const isSensitive = /convert_to lookup_option .*Sensitive/.test(lookup);
  const isSecret = (text: string): boolean => isSensitive || SECRET_LEVEL.test(text.split('\n')[0] ?? '');
  return lookup
    .split(/^(?= *Hierarchy entry ")/m)
    .slice(1)
    .flatMap((level) => {
      const [name = '', ...places] = level.split(/^(?= *(?:Path|URI) ")/m);
      return [name, ...places].filter((place) => isSecret(name) || isSecret(place));
    });
}

/** The texts that Hiera gave as secrets. A catalog does not mark them once they are decrypted or unwrapped. */
export function hieraSecretsIn(debugLogs: string[]): string[] {
  return debugLogs
    .flatMap(secretPlaces)
    .flatMap((place) => place.match(/^( *)Found key: ".*?" value: (.*(?:\n\1(?: .*|[\]}]))*)/m)?.[2] ?? [])
    .flatMap((found) => Array.from(found.matchAll(/"((?:[^"\\]|\\.)*)"( =>)?/g)))
    .flatMap(([, text = '', isKey]) => (isKey ? [] : text))
    .map((text) =>
      text.replace(/\\(.)/g, (_all, letter) => ({ n: '\n', t: '\t', r: '\r' })[letter as string] ?? letter),
    );
}
