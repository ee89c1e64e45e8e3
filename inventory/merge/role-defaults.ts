import { sameValue } from '../../core/values/compare.ts';
import { groupBy } from '../../core/values/group-by.ts';
import type { Value } from '../../core/values/value.ts';
import type { Declarations, Host, Hosts } from './hosts.ts';
import type { MergeInput } from './three-way.ts';

// Splits merged hosts into role defaults and own parameters again, as near to the file's split as their values allow.

export interface DroppedDefault {
  role: string | null;
  name: string;
  /** The hosts that must not get it. None if it went because no node takes it any more. */
  lacking: string[];
}

/** By role, the names of defaults. */
type DefaultNames = Map<string | null, Set<string>>;

/**
 * The defaults that stand for the source's values; the user added the others. A default does so if a node takes it for
 * a parameter that was imported, or if an imported host that has left the role in the file had the same value.
 */
function importedDefaults({ base, file, source }: MergeInput): DefaultNames {
  const imported: DefaultNames = new Map(Array.from(file.defaults.keys(), (role) => [role, new Set()]));
  for (const [certname, declared] of file.hosts) {
    const { params } = base.get(certname) ?? source.get(certname) ?? {};
    for (const name of file.defaults.get(declared.role)?.keys() ?? []) {
      if (params?.has(name) && !declared.params.has(name)) imported.get(declared.role)?.add(name);
    }
  }
  for (const [certname, { role, params }] of base) {
    if (file.hosts.get(certname)?.role === role) continue;
    for (const [name, value] of file.defaults.get(role) ?? []) {
      if (sameValue(params.get(name), value)) imported.get(role)?.add(name);
    }
  }
  return imported;
}

function byRole(hosts: Hosts): Map<string | null, [certname: string, host: Host][]> {
  return groupBy(hosts, ([, { role }]) => role);
}

class Split {
  readonly defaults: Declarations['defaults'];
  readonly dropped: DroppedDefault[] = [];
  private readonly imported: DefaultNames;

  constructor(private readonly input: MergeInput) {
    this.imported = importedDefaults(input);
    this.defaults = new Map(Array.from(input.file.defaults, ([role, named]) => [role, new Map(named)]));
  }

  /** Changes each imported default that its takers, if it has several, all leave alike, and drops one that does not fit the role any more. */
  adjustDefaults(merged: Hosts): void {
    const before = byRole(this.input.file.hosts);
    const after = byRole(merged);
    for (const [role, defaults] of this.defaults) {
      const members = after.get(role) ?? [];
      for (const name of this.imported.get(role) ?? []) {
        const takers = new Set(
          before.get(role)?.flatMap(([certname, { params }]) => (params.has(name) ? [] : certname)),
        );
        const values = members.filter(([certname]) => takers.has(certname)).map(([, { params }]) => params.get(name));
        const [first] = values;
        if (first !== undefined && values.length > 1 && values.every((value) => sameValue(value, first)))
          defaults.set(name, first);
        const lacking = members.filter(([, { params }]) => !params.has(name)).map(([certname]) => certname);
        // A default without takers would pass for the user's own at the next import, and reach hosts that lack it.
        const isTaken = members.some(([certname, host]) => !this.isOwn(certname, host, name));
        if (lacking.length === 0 && (isTaken || takers.size === 0)) continue;
        defaults.delete(name);
        this.dropped.push({ role, name, lacking: lacking.length < members.length ? lacking : [] });
      }
    }
  }

  /** A role that is new to the file keeps those of its defaults that all its nodes get. */
  addRoles(offered: Declarations['defaults'], merged: Hosts): void {
    for (const [role, members] of byRole(merged)) {
      if (this.defaults.has(role)) continue;
      const isShared = ([name, value]: [string, Value]): boolean =>
        members.every(([, { params }]) => sameValue(params.get(name), value));
      this.defaults.set(role, new Map([...(offered.get(role) ?? [])].filter(isShared)));
    }
  }

  /** A default that the user added belongs to the role, so it does not follow a host to another. */
  withoutFormerDefaults(certname: string, host: Host): Host {
    const { base, file, source } = this.input;
    const declared = file.hosts.get(certname);
    if (!declared || declared.role === host.role) return host;
    const givers = [declared, base.get(certname), source.get(certname)];
    const params = [...host.params].filter(([name]) => givers.some((giver) => giver?.params.has(name)));
    return { ...host, params: new Map(params) };
  }

  /** A parameter that a node states stays its own until its value or the role changes. */
  isOwn(certname: string, { role, params }: Host, name: string): boolean {
    const declared = this.input.file.hosts.get(certname);
    if (declared?.role === role && sameValue(declared.params.get(name), params.get(name))) return true;
    return !sameValue(this.defaults.get(role)?.get(name), params.get(name));
  }
}

/** `offered` are the defaults for roles that the file lacks. */
export function splitIntoDefaults(
  input: MergeInput,
  merged: Hosts,
  offered: Declarations['defaults'],
): { declarations: Declarations; dropped: DroppedDefault[] } {
  const split = new Split(input);
  const hosts: Hosts = new Map(Array.from(merged, ([name, host]) => [name, split.withoutFormerDefaults(name, host)]));
  split.adjustDefaults(hosts);
  split.addRoles(offered, hosts);
  for (const [certname, host] of hosts) {
    const params = new Map([...host.params].filter(([name]) => split.isOwn(certname, host, name)));
    hosts.set(certname, { ...host, params });
  }
  return { declarations: { ...input.file, hosts, defaults: split.defaults }, dropped: split.dropped };
}
