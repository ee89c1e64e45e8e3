import { formatPath } from '../../core/errors/problem.ts';
import { sameValue } from '../../core/values/compare.ts';
import type { Value } from '../../core/values/value.ts';
import { type Declarations, effectiveHost, giversOf, type Host, type Hosts, type Named } from './hosts.ts';
import type { MergeInput } from './three-way.ts';

// Gives the parameters of merged hosts back to the file's groups, as far as their values allow.

/** By group and by parameter, the nodes of the file that take it. */
type Takers = Map<string, Map<string, string[]>>;

export interface ContradictedHost {
  certname: string;
  message: string;
}

function withParams(host: Host, params: Iterable<[string, Value]>): Host {
  return { ...host, params: new Map(params) };
}

export class GroupSplit {
  /** Only the parameters that stand for the source's values, since a node takes them for one that was imported. */
  private readonly imported: Takers = new Map();
  private readonly givers: Map<string, Map<string, string>>;

  constructor(private readonly input: MergeInput) {
    const { file } = input;
    this.givers = new Map(Array.from(file.hosts, ([certname, host]) => [certname, giversOf(certname, host, file)]));
    const all: Takers = new Map(Array.from(file.groups.params.keys(), (group) => [group, new Map()]));
    for (const [certname, givers] of this.givers) {
      for (const [name, group] of givers) {
        if (!all.get(group)?.get(name)?.push(certname)) all.get(group)?.set(name, [certname]);
      }
    }
    for (const [group, takers] of all) {
      const isImported = ([name, certnames]: [string, string[]]): boolean =>
        certnames.some((certname) => this.isKnownToSource(certname, name));
      this.imported.set(group, new Map([...takers].filter(isImported)));
    }
  }

  /** The file as if each node stated what it takes from a group, which is how the split into role defaults sees it. */
  get withoutGroups(): Declarations {
    const { file } = this.input;
    const stated = (certname: string, host: Host): Host => {
      const givers = [...(this.givers.get(certname) ?? [])];
      const given = givers.map(([name, group]): [string, Value] => [
        name,
        file.groups.params.get(group)?.get(name) ?? null,
      ]);
      return withParams(host, [...given, ...host.params]);
    };
    return {
      ...file,
      hosts: new Map(Array.from(file.hosts, ([certname, host]) => [certname, stated(certname, host)])),
    };
  }

  /**
   * `split` is `merged` with role defaults taken out. This also takes out what groups give, and lists the hosts that
   * would get a parameter from a group although the source does not give it to them.
   */
  apply(merged: Hosts, split: Declarations): { declarations: Declarations; contradicted: ContradictedHost[] } {
    if (split.groups.params.size === 0) return { declarations: split, contradicted: [] };
    const groups = { ...split.groups, params: this.adjustedParams(merged, split) };
    const declarations = { ...split, groups, hosts: new Map(split.hosts) };
    const contradicted: ContradictedHost[] = [];
    for (const [certname, stated] of split.hosts) {
      const wanted = this.wantedBy(certname, merged, stated, split);
      const host = this.withOwnOnly(certname, stated, wanted, declarations);
      declarations.hosts.set(certname, host);
      if (!this.input.source.has(certname)) continue;
      for (const [name, group] of giversOf(certname, host, declarations)) {
        const isContradicted = wanted.has(name)
          ? !sameValue(wanted.get(name), groups.params.get(group)?.get(name))
          : this.imported.get(group)?.has(name);
        const message = `group ${group} would give it ${formatPath(['params', name])}, which the source does not`;
        if (isContradicted) contradicted.push({ certname, message });
      }
    }
    return { declarations, contradicted };
  }

  private isSpokenOf(certname: string): boolean {
    const host = this.input.source.get(certname);
    return host !== undefined && host !== this.input.base.get(certname);
  }

  private isKnownToSource(certname: string, name: string): boolean {
    return [this.input.base, this.input.source].some((hosts) => hosts.get(certname)?.params.has(name));
  }

  /** A parameter that the user added to a group belongs to the group, so it does not follow a host out of it. */
  private wantedBy(certname: string, merged: Hosts, stated: Host, split: Declarations): Named {
    const belongs = (name: string): boolean =>
      this.givers.get(certname)?.has(name)
        ? this.isKnownToSource(certname, name)
        : stated.params.has(name) || Boolean(split.defaults.get(stated.role)?.has(name));
    return new Map([...(merged.get(certname)?.params ?? [])].filter(([name]) => belongs(name)));
  }

  /** An imported parameter changes if the imported takers that stay in the group, at least two, all change alike. */
  private adjustedParams(merged: Hosts, split: Declarations): Map<string, Named> {
    const { groups } = split;
    const memberships = new Map(
      Array.from(split.hosts, ([certname, host]) => [
        certname,
        groups.matching(certname, host).map(({ name }) => name),
      ]),
    );
    const adjusted = (group: string, params: Named): Named => {
      const result = new Map(params);
      for (const [name, takers] of this.imported.get(group) ?? []) {
        const values = takers
          .filter((certname) => this.isSpokenOf(certname) && memberships.get(certname)?.includes(group))
          .map((certname) => merged.get(certname)?.params.get(name));
        const [first] = values;
        if (values.length === 0 || !values.every((value) => sameValue(value, first))) continue;
        if (first === undefined) result.delete(name);
        else if (values.length > 1) result.set(name, first);
      }
      return result;
    };
    return new Map(Array.from(groups.params, ([group, params]) => [group, adjusted(group, params)]));
  }

  /** What a node states stays its own, and so does what a match reads. */
  private withOwnOnly(certname: string, stated: Host, wanted: Named, declarations: Declarations): Host {
    const before = this.input.file.hosts.get(certname)?.params;
    const stays = ([name, value]: [string, Value]): boolean =>
      wanted.has(name) &&
      (sameValue(before?.get(name), value) ||
        (declarations.groups.matched.has(name) && !this.givers.get(certname)?.has(name)));
    const kept = new Map([...stated.params].filter(stays));
    const { params: given } = effectiveHost(certname, withParams(stated, kept), declarations);
    const own = [...wanted].filter(([name, value]) => kept.has(name) || !sameValue(given.get(name), value));
    return withParams(stated, own);
  }
}
