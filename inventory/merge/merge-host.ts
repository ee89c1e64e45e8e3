import type { Path } from '../../core/errors/problem.ts';
import { orderedClasses } from '../../core/model/class-order.ts';
import { sameValue } from '../../core/values/compare.ts';
import type { Value } from '../../core/values/value.ts';
import { asValue, type Host, isSent, keysOf, type Named, orderOf, type SINGLE_FIELDS, sameOrder } from './hosts.ts';

// The three-way merge of one host that both the file and the source have.

export type Side = 'source' | 'file';

/** `base` is what was last imported. */
export interface Versions<Held> {
  base: Held | undefined;
  file: Held;
  source: Held;
}

export type FieldVersions = Versions<Value | undefined>;

/** Takes note of a conflict, and says which side to go on with. */
export type Settle = (field: Path, versions: FieldVersions) => Side;

function each<Held, Part>({ base, file, source }: Versions<Held>, part: (held: Held) => Part): Versions<Part> {
  return { base: base === undefined ? undefined : part(base), file: part(file), source: part(source) };
}

function winner(field: Path, versions: FieldVersions, settle: Settle): Side {
  const { base, file, source } = versions;
  if (sameValue(source, base) || sameValue(source, file)) return 'file';
  return sameValue(file, base) ? 'source' : settle(field, versions);
}

function mergeNamed(at: Path, versions: Versions<Named>, settle: Settle): Named {
  const merged: Named = new Map();
  for (const name of keysOf(versions.file, versions.source)) {
    const values = each(versions, (named) => named.get(name));
    const value = values[winner([...at, name], values, settle)];
    if (value !== undefined) merged.set(name, value);
  }
  return merged;
}

/** The parameters of a class as the file gives them to a host, also through its role and groups. */
export type ServedClass = (name: string) => Named | undefined;

/**
 * The parameters that the node has to give a class. A class that one side lacks is taken or left as a whole. What the user
 * has moved to a role or a group stays there.
 */
function mergeClass(name: string, hosts: Versions<Host>, served: ServedClass, settle: Settle): Named | undefined {
  const { base, file: own, source } = each(hosts, ({ classes }) => classes.get(name));
  if (sameValue(asValue(base), asValue(source))) return own;
  const file = served(name);
  const versions = { base, file, source };
  if (!file || !source) {
    return winner(['classes', name], each(versions, asValue), settle) === 'file' ? own : source;
  }
  const merged = mergeNamed(['classes', name], { base, file, source }, settle);
  const stated = [...merged].filter(
    ([key, value]) => own?.has(key) || !sameValue(file.get(key), value) || (!base && source.has(key)),
  );
  return own || !base || stated.length > 0 ? new Map(stated) : undefined;
}

/** Whether the merged parameters of a class are sent. A side that gives it none has no say. */
function mergeSending(name: string, hosts: Versions<Host>, settle: Settle): boolean | undefined {
  const versions = each(hosts, (host) => isSent(host, name));
  const { file, source } = versions;
  if (file === undefined || source === undefined) return file ?? source;
  return versions[winner(['send_class_params', name], versions, settle)];
}

function statesOrder(host: Host): boolean {
  return !sameValue(orderOf(host), orderedClasses(host.role, orderOf(host)));
}

function sideOfOrder(hosts: Versions<Host>, settle: Settle): Side {
  const { base, file, source } = hosts;
  if (sameOrder(file, source)) return 'file';
  const [fileMoved, sourceMoved] = [file, source].map((host) => !base || !sameOrder(base, host));
  if (fileMoved === sourceMoved) return settle(['classes'], each(hosts, orderOf));
  return fileMoved ? 'file' : 'source';
}

/** The order of one side, with each class that only the other has after the one that it follows there. */
function mergeOrder(hosts: Versions<Host>, role: string | null, names: string[], settle: Settle): string[] {
  if (!statesOrder(hosts.file) && !statesOrder(hosts.source)) return orderedClasses(role, names);
  const side = sideOfOrder(hosts, settle);
  const order = orderOf(hosts[side]);
  const other = orderOf(hosts[side === 'file' ? 'source' : 'file']);
  let place = role !== null && order[0] === role && !other.includes(role) ? 1 : 0;
  for (const name of other) {
    if (!order.includes(name)) order.splice(place, 0, name);
    place = order.indexOf(name) + 1;
  }
  return orderedClasses(role, names, order);
}

export function mergeHost(hosts: Versions<Host>, served: ServedClass, settle: Settle): Host {
  const sideOf = (field: (typeof SINGLE_FIELDS)[number]): Host => {
    const values = each(hosts, (host) => host[field]);
    return hosts[winner([field], values, settle)];
  };
  const withRole = sideOf('role');
  const { role } = withRole;
  const outvoted = [hosts.file.role, hosts.source.role].filter(
    (name) => name !== null && name !== hosts.base?.role && !withRole.classes.has(name),
  );
  const classes = new Map<string, Named>();
  for (const name of keysOf(hosts.file.classes, hosts.source.classes, hosts.base?.classes)) {
    const params = outvoted.includes(name) ? undefined : mergeClass(name, hosts, served, settle);
    if (params) classes.set(name, params);
  }
  const order = mergeOrder(hosts, role, [...classes.keys()], settle);
  const params = each(hosts, (host) => host.params);
  return {
    role,
    environment: sideOf('environment').environment,
    verbatim: sideOf('verbatim').verbatim,
    enc_variables: sideOf('enc_variables').enc_variables,
    unsent: order.filter((name) => classes.get(name)?.size && !mergeSending(name, hosts, settle)),
    classes: new Map(order.map((name) => [name, classes.get(name) ?? new Map()])),
    params: mergeNamed(['params'], params, settle),
  };
}
