import { groupView } from '../../core/codec/views.ts';
import { notFound } from '../../core/errors/encapi-error.ts';
import { admittedNode, Groups } from '../../core/match/groups.ts';
import type { Group } from '../../core/model/records.ts';
import type { Shown } from '../../core/model/secrets.ts';
import type { GroupMembers, GroupSummary } from '../../core/schemas/groups.ts';
import { compareText } from '../../core/values/json.ts';
import { readGroups, unlistedAskers } from '../store/groups.ts';
import { eachNode } from '../store/nodes.ts';
import type { Db } from '../store/tables.ts';

// Reading groups. Only an apply or a revert writes one.

/** By name. */
export async function groupSummaries(tx: Db, shown: Shown): Promise<GroupSummary[]> {
  const groups = await readGroups(tx);
  if (groups.all.length === 0) return [];
  const sizes = new Map<Group, number>();
  for await (const node of eachNode(tx, {})) {
    for (const group of groups.matching(node)) sizes.set(group, (sizes.get(group) ?? 0) + 1);
  }
  return groups.all
    .toSorted((a, b) => compareText(a.name, b.name))
    .map((group) => ({ ...groupView(shown(group)), nodes: sizes.get(group) ?? 0 }));
}

export async function groupMembers(tx: Db, name: string): Promise<GroupMembers> {
  const all = await readGroups(tx);
  const wanted = new Groups(all.all.filter((group) => group.name === name));
  if (wanted.all.length === 0) throw notFound();
  const nodes: string[] = [];
  for await (const node of eachNode(tx, {})) if (wanted.matching(node).length > 0) nodes.push(node.certname);
  const admitted = (await unlistedAskers(tx)).filter((certname) => {
    const [admitting] = all.admitting(certname);
    return admitting && wanted.matching(admittedNode(admitting, certname)).length > 0;
  });
  return { nodes, admitted };
}
