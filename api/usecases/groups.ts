import { groupView } from '../../core/codec/views.ts';
import { notFound } from '../../core/errors/encapi-error.ts';
import { admittedNode, sentFieldsOf } from '../../core/match/groups.ts';
import { type KnownFacts, oldestOf, timeText } from '../../core/match/known-facts.ts';
import type { Group, Node } from '../../core/model/records.ts';
import type { Shown } from '../../core/model/secrets.ts';
import type { GroupMembers, GroupSummary } from '../../core/schemas/groups.ts';
import { compareText } from '../../core/values/json.ts';
import { knowing, readKnownFacts, withKnownFacts } from '../store/facts.ts';
import { readGroups, unlistedAskers } from '../store/groups.ts';
import { eachNode } from '../store/nodes.ts';
import type { Db } from '../store/tables.ts';

// Reading groups. Only an apply or a revert writes one.

function count(sizes: Map<Group, number>, groups: Iterable<Group>): void {
  for (const group of groups) sizes.set(group, (sizes.get(group) ?? 0) + 1);
}

/** By name. */
export async function groupSummaries(tx: Db, shown: Shown): Promise<GroupSummary[]> {
  const groups = await withKnownFacts(tx, await readGroups(tx));
  if (groups.all.length === 0) return [];
  const sizes = new Map<Group, number>();
  const unknown = new Map<Group, number>();
  for await (const node of eachNode(tx, {})) {
    count(sizes, groups.matching(node));
    count(unknown, groups.undecided(node));
  }
  return groups.all
    .toSorted((a, b) => compareText(a.name, b.name))
    .map((group) => ({ ...groupView(shown(group)), nodes: sizes.get(group) ?? 0, unknown: unknown.get(group) }));
}

export async function groupMembers(tx: Db, name: string): Promise<GroupMembers> {
  const stored = await readGroups(tx);
  const group = stored.all.find((its) => its.name === name);
  if (!group) throw notFound();
  const known = stored.sentFields.length > 0 ? await readKnownFacts(tx) : new Map<string, KnownFacts>();
  const all = knowing(stored, known);
  const wanted = all.with([group]);
  const nodes: string[] = [];
  const admitted: string[] = [];
  const unknown: string[] = [];
  const sort = (node: Node, members: string[]): void => {
    if (wanted.matching(node).length > 0) members.push(node.certname);
    else if (wanted.mayMatch(node)) unknown.push(node.certname);
  };
  for await (const node of eachNode(tx, {})) sort(node, nodes);
  for (const certname of await unlistedAskers(tx)) {
    const [admitting] = all.admitting(certname);
    const possible = all.possibleAdmitters(certname);
    if (admitting && possible.length === 1) sort(admittedNode(admitting, certname), admitted);
    else if (possible.some((its) => wanted.mayMatch(admittedNode(its, certname)))) unknown.push(certname);
  }
  const fields = sentFieldsOf(group);
  if (fields.length + unknown.length === 0) return { nodes, admitted };
  const oldest = [...nodes, ...admitted].reduce(
    (time, certname) => Math.min(time, oldestOf(known.get(certname.toLowerCase()), fields)),
    Number.POSITIVE_INFINITY,
  );
  return { nodes, admitted, unknown, facts_seen_at: timeText(oldest) };
}
