import type { Inventory } from '../read.ts';
import type { NotSecret } from '../secrets/places.ts';
import type { Declarations, Hosts } from './hosts.ts';

/** A name counts for a host if it is in `everywhere`, or in the list of the host's node, its role or one of its groups. */
export function notSecretIn(
  { declared }: Inventory,
  file: Declarations,
  source: Hosts,
  everywhere: string[],
): NotSecret {
  const ofNodes = new Map(declared.nodes.map(({ certname, not_secret }) => [certname, not_secret]));
  const ofRoles = new Map(declared.roles?.map(({ name, not_secret }) => [name, not_secret]));
  const ofGroups = new Map(
    declared.groups?.flatMap(({ name, not_secret }) => (not_secret ? [[name, not_secret]] : [])),
  );
  const found = new Map<string, string[]>();
  const namesOf = (certname: string): string[] => {
    const host = file.hosts.get(certname) ?? source.get(certname);
    const groups = host && ofGroups.size > 0 ? file.groups.matching(certname, host) : [];
    const lists = [
      ofNodes.get(certname),
      ofRoles.get(host?.role ?? ''),
      ...groups.map(({ name }) => ofGroups.get(name)),
    ];
    return [...everywhere, ...lists.flatMap((names) => names ?? [])];
  };
  return (certname) => {
    const names = found.get(certname) ?? namesOf(certname);
    found.set(certname, names);
    return names;
  };
}
