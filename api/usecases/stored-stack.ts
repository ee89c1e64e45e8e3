import type { Groups } from '../../core/match/groups.ts';
import { type DeclaredSet, defines } from '../../core/model/declarations.ts';
import { byName, DEFINITION_KINDS, KINDS, nameOf } from '../../core/model/records.ts';
import { holds, type State } from '../../core/plan/holder.ts';
import { definitionKey, type StoredRecords } from '../../core/plan/reconcile.ts';
import { readGroups } from '../store/groups.ts';
import { type LastApply, lastApplies, stacksDefining } from '../store/last-applies.ts';
import { hasMoreNodesThan, listNodes, nodesNamed } from '../store/nodes.ts';
import { listRecords } from '../store/records.ts';
import { unsettledOf } from '../store/retained.ts';
import type { Db } from '../store/tables.ts';
import { digest } from './effect.ts';

/** What the server holds of a stack, as a tofu state or an apply without one finds it. */
export interface StoredStack {
  stored: StoredRecords;
  /** The same groups, ready for matching. */
  groups: Groups;
  state?: State;
  last?: LastApply;
  /** The stack that the state holds, if that is another one. The apply then renames it. */
  former?: LastApply;
  /** Whichever of those two the state's id holds. */
  held?: LastApply;
  /** The keys of the stack's records that the database has lost, and that an apply settles. */
  unsettled: Set<string>;
}

/** A tofu state as a request names it. */
export interface StateClaim {
  id: string;
  /** Takes the last apply of the stack that a state with this id holds. Without it, the state counts as up to date. */
  isBehind?: (held: LastApply) => boolean;
}

/** `certnames` are the nodes that are declared, and need not be valid. */
export async function readStoredStack(
  tx: Db,
  stack: string,
  certnames: string[],
  claim?: StateClaim,
): Promise<StoredStack> {
  const applies = await lastApplies(tx, { stacks: [stack], holder: claim?.id });
  const last = applies.get(stack);
  const former = last?.holder === claim?.id ? undefined : [...applies.values()].find((other) => other !== last);
  const held = last?.holder === claim?.id ? last : former;
  const state = claim && { id: claim.id, isBehind: held && claim.isBehind?.(held) };
  const node = byName([
    ...(await listNodes(tx, { stack })),
    ...(former ? await listNodes(tx, { stack: former.stack }) : []),
  ]);
  // A first seeding need not send all its names to learn that none is stored.
  const hasOthers = certnames.length <= node.size || (await hasMoreNodesThan(tx, node.size));
  const others = hasOthers ? certnames.filter((certname) => !node.has(certname) && !certname.includes('\0')) : [];
  for (const other of await nodesNamed(tx, others)) node.set(other.certname, other);
  const environment = byName(await listRecords(tx, 'environment'));
  const role = byName(await listRecords(tx, 'role'));
  const groups = await readGroups(tx);
  const stored = { environment, role, group: byName(groups.all), node };
  return { stored, groups, state, last, former, held, unsettled: await unsettledOf(tx, stack) };
}

/** For each definition that the stack gives up and another stack declares too, by its digest, that other stack. */
export function readHeirs(
  tx: Db,
  stack: string,
  declared: DeclaredSet,
  { stored, former }: StoredStack,
): Promise<Map<string, string>> {
  const names = former ? [stack, former.stack] : [stack];
  const givenUp = DEFINITION_KINDS.flatMap((kind) => {
    const kept = new Set(declared[KINDS[kind].section]?.filter(defines).map(nameOf));
    return [...stored[kind].values()]
      .filter((its) => its.stack && names.includes(its.stack) && !kept.has(its.name))
      .map((its) => digest(definitionKey(kind, its)));
  });
  return stacksDefining(tx, givenUp, names);
}

export function isHolder({ state, last }: StoredStack): boolean {
  return holds(state, last?.holder);
}
