import { printable } from '../text/display.ts';
import { parseExactJson } from '../values/exact-json.ts';
import { groupBy } from '../values/group-by.ts';
import { Foreign, type Hash, hashOf, inOwnOrder, isHash, namedEntries, type Value, valueAt } from '../values/value.ts';
import { AS_STORED, readYaml } from '../values/yaml-reader.ts';
import { readAsPsych } from '../values/yaml-scalars.ts';

// A host's facts, from Puppet's cache, from Facter's output or from a reply of PuppetDB. No error quotes a fact.

export interface HostFacts {
  /** The facts as the agent sends them. */
  values: Hash;
  /** The trusted data that a Puppet Server has stored in PuppetDB. A fact of that name in any other file is not believed. */
  trusted?: Hash;
  /** The environment that the agent is set to ask for. */
  environment?: string;
  /** The environment of the host's last run. An agent without a setting asks for it, until it loses its state. */
  lastEnvironment?: string;
  /** PuppetDB and Facter's output do not keep the order of a hash's keys. */
  hasLostOrder?: boolean;
  /** When the host sent them, as an ISO 8601 time, if the source says so. */
  seenAt?: string;
}

/** What Puppet's cache calls the class of its YAML documents. */
const FACTS_TAG = /^( *(?:---\s+)?)!ruby\/object:Puppet::Node::Facts\b/m;

export function parseFacts(text: string, format: 'json' | 'yaml'): Value {
  try {
    if (format === 'json') return parseExactJson(text);
    return readYaml(text.replace(FACTS_TAG, '$1'), { ...AS_STORED, bare: readAsPsych })[0] ?? null;
  } catch {
    throw new Error(`this is not ${format.toUpperCase()}, or it is cut off`);
  }
}

function textAt(hash: Value | undefined, name: string): string | undefined {
  const value = valueAt(hash, name);
  return typeof value === 'string' && value !== '' ? value : undefined;
}

/** Puppet's YAML has the time without quotes. */
function timestampOf(document: Value | undefined): string | undefined {
  const value = valueAt(document, 'timestamp');
  const time = Date.parse(value instanceof Foreign ? value.text : String(textAt(document, 'timestamp')));
  return Number.isNaN(time) ? undefined : new Date(time).toISOString();
}

function hostFacts(certname: string, given: Value | undefined, trusted?: Value): HostFacts {
  const entries = namedEntries(given).filter(([name]) => name !== 'trusted');
  if (entries.length === 0) throw new Error('there are none');
  const hasCertname = entries.some(([name]) => name === 'clientcert');
  return {
    values: hashOf(hasCertname ? entries : [['clientcert', certname], ...entries]),
    trusted: isHash(valueAt(trusted, 'extensions')) ? (trusted as Hash) : undefined,
    environment: textAt(given, 'agent_specified_environment'),
  };
}

/** The endpoint `inventory` gives a row for each host, and the endpoint `facts` a row for each fact. */
function isPuppetDbRow(row: Value): boolean {
  const hasFacts = isHash(valueAt(row, 'facts')) || (textAt(row, 'name') && valueAt(row, 'value') !== undefined);
  return textAt(row, 'certname') !== undefined && Boolean(hasFacts);
}

/** The rows of a reply of PuppetDB by their hosts, or nothing if the document is no such reply. */
export function puppetDbRows(document: Value): Map<string, Value[]> | undefined {
  const rows = Array.isArray(document) ? document : [document];
  return rows.every(isPuppetDbRow) ? groupBy(rows, (row) => String(valueAt(row, 'certname'))) : undefined;
}

/** `rows` are those of one host. */
export function factsInRows(certname: string, rows: Value[]): HostFacts {
  const [first] = rows;
  const byName = (): Hash =>
    hashOf([...new Map(rows.map((row) => [String(valueAt(row, 'name')), valueAt(row, 'value') ?? null]))]);
  const facts = valueAt(first, 'facts') ?? byName();
  const trusted = valueAt(first, 'trusted') ?? valueAt(facts, 'trusted');
  return {
    ...hostFacts(certname, facts, trusted),
    lastEnvironment: textAt(first, 'environment'),
    hasLostOrder: true,
    seenAt: timestampOf(first),
  };
}

/** The facts in a file that is named after the host. */
export function factsInDocument(certname: string, document: Value): HostFacts {
  const notOf = (name: string): Error => new Error(`they are those of ${printable(name)}`);
  const rows = puppetDbRows(document);
  if (rows) {
    const [other] = rows.keys();
    if (other !== undefined && !rows.has(certname)) throw notOf(other);
    return factsInRows(certname, rows.get(certname) ?? []);
  }
  if (!isHash(document))
    throw new Error("this is neither a map of facts nor a reply of PuppetDB's inventory or facts endpoint");
  const cached = valueAt(document, 'values');
  if (!isHash(cached)) return { ...hostFacts(certname, document), hasLostOrder: true };
  const name = textAt(document, 'name') ?? certname;
  if (name !== certname) throw notOf(name);
  return { ...hostFacts(certname, cached), seenAt: timestampOf(document) };
}

/** `$trusted` as a Puppet Server builds it. What the facts do not have of it is empty. */
export function trustedData(certname: string, { trusted }: Pick<HostFacts, 'trusted'>): Hash {
  const [hostname, ...domain] = certname.split('.');
  return inOwnOrder({
    authenticated: 'remote',
    certname,
    extensions: valueAt(trusted, 'extensions') ?? {},
    hostname,
    domain: domain.join('.') || null,
    external: valueAt(trusted, 'external') ?? {},
  });
}

/** The keys of `$trusted` that the facts do not have. */
export function unknownTrustedKeys({ trusted }: HostFacts): string[] {
  return ['extensions', 'external'].filter((key) => !isHash(valueAt(trusted, key)));
}
