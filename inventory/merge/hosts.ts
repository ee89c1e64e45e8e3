import type { Path } from '../../core/errors/problem.ts';
import { Groups, ruleOf } from '../../core/match/groups.ts';
import { testsOf } from '../../core/match/rule.ts';
import { parameterOf } from '../../core/match/subject.ts';
import { isReordered, ownClassNames } from '../../core/model/class-order.ts';
import { unsentClasses } from '../../core/model/class-parameters.ts';
import { type DeclaredNode, type DeclaredSet, toGroup } from '../../core/model/declarations.ts';
import { byPrecedence, ROLE_PRIORITY, rankOfGroup } from '../../core/model/layers.ts';
import { assignedTo } from '../../core/model/placement.ts';
import { type Classes, DEFAULT_STACK, type Group } from '../../core/model/records.ts';
import { sameValue } from '../../core/values/compare.ts';
import { own } from '../../core/values/json.ts';
import type { Value } from '../../core/values/value.ts';

// Nodes in the form that a merge compares, where two spellings of one meaning are equal.

/** Values by name. The order of the names is not compared. */
export type Named = Map<string, Value>;

export interface Host {
  role: string | null;
  /** Null for a verbatim node that names none. */
  environment: string | null;
  verbatim: boolean;
  enc_variables: boolean;
  /** The classes whose parameters are kept back. */
  unsent: string[];
  /** With the role, in the order in which they are served. */
  classes: Map<string, Named>;
  params: Named;
}

export type Hosts = Map<string, Host>;

interface FileGroups {
  /** By group. */
  params: Map<string, Named>;
  /** The parameters that their matches read. */
  matched: Set<string>;
  /** The lowest first. `host` has only its own parameters. */
  matching: (certname: string, host: Host) => Pick<Group, 'name' | 'priority'>[];
}

/** An inventory as it is declared: each host has only its own parameters. */
export interface Declarations {
  hosts: Hosts;
  defaults: Map<string | null, Named>;
  groups: FileGroups;
}

/** Undefined where that side lacks the field. */
export interface Difference {
  field: Path;
  before: Value | undefined;
  after: Value | undefined;
}

export const SINGLE_FIELDS = ['role', 'environment', 'verbatim', 'enc_variables'] as const;

export function toHost(node: DeclaredNode): Host {
  const { role, environment, params, classes, verbatim, enc_variables } = node;
  const order = ownClassNames(node);
  return {
    role,
    environment,
    verbatim,
    enc_variables,
    unsent: unsentClasses(node),
    classes: new Map(order.map((name) => [name, new Map(Object.entries(own(classes, name) ?? {}))])),
    params: new Map(Object.entries(params)),
  };
}

function fileGroups(declared: DeclaredSet['groups'], nodes: DeclaredNode[], stack: string): FileGroups {
  const strict = new Set(nodes.filter((node) => node.strict_addresses).map(({ certname }) => certname));
  const groups = new Groups((declared ?? []).map((group) => toGroup(group, stack)));
  const fields = groups.all.flatMap((group) => testsOf(ruleOf(group)).map(({ field }) => field));
  return {
    params: new Map(groups.all.map((group) => [group.name, new Map(Object.entries(group.params))])),
    matched: new Set(fields.flatMap((field) => parameterOf(field) ?? [])),
    matching: (certname, { role, environment, params }) =>
      groups.matching({
        certname,
        role,
        placement: assignedTo(environment),
        params: Object.fromEntries(params),
        stack,
        strict_addresses: strict.has(certname),
      }),
  };
}

export function declarationsOf({ nodes, roles, groups }: DeclaredSet, stack = DEFAULT_STACK): Declarations {
  return {
    groups: fileGroups(groups, nodes, stack),
    hosts: new Map(nodes.map((node) => [node.certname, toHost(node)])),
    defaults: new Map(roles?.map((role) => [role.name, new Map(Object.entries(role.default_params))])),
  };
}

/** For each parameter that a host takes from a group, the name of that group. */
export function giversOf(certname: string, host: Host, { defaults, groups }: Declarations): Map<string, string> {
  const givers = new Map<string, string>();
  for (const group of groups.matching(certname, host)) {
    const isUnderRole = byPrecedence(rankOfGroup(group), { name: 'role', priority: ROLE_PRIORITY }) < 0;
    for (const name of groups.params.get(group.name)?.keys() ?? []) {
      const losesToRole = isUnderRole && defaults.get(host.role)?.has(name);
      if (!losesToRole && !host.params.has(name)) givers.set(name, group.name);
    }
  }
  return givers;
}

/** A host with the parameters of its role and its groups under its own. */
export function effectiveHost(certname: string, host: Host, declarations: Declarations): Host {
  const { defaults, groups } = declarations;
  const params = new Map([...(defaults.get(host.role) ?? []), ...host.params]);
  for (const [name, group] of giversOf(certname, host, declarations)) {
    params.set(name, groups.params.get(group)?.get(name) ?? null);
  }
  return { ...host, params };
}

export function effectiveHosts(declarations: Declarations): Hosts {
  return new Map(
    Array.from(declarations.hosts, ([certname, host]) => [certname, effectiveHost(certname, host, declarations)]),
  );
}

/** The hosts of an import, each with all the values that it gets. */
export function hostsOf(declared: DeclaredSet): Hosts {
  return effectiveHosts(declarationsOf(declared));
}

/** A parameter or class parameter of a host. */
interface Parameter {
  certname: string;
  name: string;
  /** Gives its value in another version of the hosts. */
  valueIn: (others: Hosts) => Value | undefined;
}

/** Returns the hosts with each parameter and class parameter changed. */
export function withValues(hosts: Hosts, change: (value: Value, parameter: Parameter) => Value): Hosts {
  const changed = (certname: string, host: Host): Host => {
    const inNamed = (namedOf: (version: Host | undefined) => Named | undefined): Named =>
      new Map(
        Array.from(namedOf(host) ?? [], ([name, value]) => [
          name,
          change(value, { certname, name, valueIn: (others) => namedOf(others.get(certname))?.get(name) }),
        ]),
      );
    return {
      ...host,
      params: inNamed((version) => version?.params),
      classes: new Map(orderOf(host).map((name) => [name, inNamed((version) => version?.classes.get(name))])),
    };
  };
  return new Map(Array.from(hosts, ([certname, host]) => [certname, changed(certname, host)]));
}

/** The keys of all the maps, each once. */
export function keysOf(...maps: (Map<string, unknown> | undefined)[]): string[] {
  return [...new Set(maps.flatMap((map) => [...(map?.keys() ?? [])]))];
}

export function classesOf({ classes }: Host): Classes {
  return Object.fromEntries(Array.from(classes, ([name, params]) => [name, Object.fromEntries(params)]));
}

export function orderOf({ classes }: Host): string[] {
  return [...classes.keys()];
}

/** Whether the classes that both hosts have are in one order. */
export function sameOrder(a: Host, b: Host): boolean {
  return !isReordered(orderOf(a), orderOf(b));
}

export function asValue(named: Named | undefined): Value | undefined {
  return named && Object.fromEntries(named);
}

/** The order of those classes of `host` that `other` has too. */
function sharedOrder(host: Host, other: Host): string[] {
  return [...host.classes.keys()].filter((name) => other.classes.has(name));
}

function differs({ before, after }: Difference): boolean {
  return !sameValue(before, after);
}

export function namedDifferences(before: Named, after: Named, at: Path = []): Difference[] {
  return keysOf(before, after)
    .map((name) => ({ field: [...at, name], before: before.get(name), after: after.get(name) }))
    .filter(differs);
}

/** Whether the parameters of a class are sent. Undefined if the host gives it none. */
export function isSent({ classes, unsent }: Host, name: string): boolean | undefined {
  return classes.get(name)?.size ? !unsent.includes(name) : undefined;
}

function sendingDifferences(before: Host, after: Host): Difference[] {
  return [...before.unsent, ...after.unsent]
    .map((name) => ({ field: ['send_class_params', name], before: isSent(before, name), after: isSent(after, name) }))
    .filter((difference) => difference.before !== undefined && difference.after !== undefined && differs(difference));
}

/** A class that comes and goes as the role, without parameters, is only a difference in the role. */
function classDifferences(before: Host, after: Host, name: string): Difference[] {
  const old = before.classes.get(name);
  const now = after.classes.get(name);
  if (old && now) return namedDifferences(old, now, ['classes', name]);
  const isBareRole = (old ? before : after).role === name && (old ?? now)?.size === 0;
  return isBareRole ? [] : [{ field: ['classes', name], before: asValue(old), after: asValue(now) }];
}

export function differences(before: Host, after: Host): Difference[] {
  const order = { field: ['classes'], before: sharedOrder(before, after), after: sharedOrder(after, before) };
  return [
    ...SINGLE_FIELDS.map((field) => ({ field: [field], before: before[field], after: after[field] })).filter(differs),
    ...keysOf(before.classes, after.classes).flatMap((name) => classDifferences(before, after, name)),
    ...[order].filter(differs),
    ...sendingDifferences(before, after),
    ...namedDifferences(before.params, after.params, ['params']),
  ];
}

export function sameHost(a: Host | undefined, b: Host | undefined): boolean {
  return a === b || (a !== undefined && b !== undefined && differences(a, b).length === 0);
}
