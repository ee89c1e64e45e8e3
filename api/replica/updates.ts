import { KIND_NAMES, KINDS, type Kind } from '../../core/model/records.ts';
import {
  changesetsSince,
  hasEverHeldNodes,
  kindsChangedIn,
  lastChanges,
  nodePages,
  readHead,
  readLiveTokens,
  readRoles,
} from '../store/feed.ts';
import { readGroups } from '../store/groups.ts';
import type { Db } from '../store/tables.ts';
import { type LoadedRecords, type RetainedNode, Update } from './loaded-records.ts';
import { LoadedRole } from './loaded-role.ts';

// Works out, within one snapshot of the database, how the records in memory have to change to equal it.

async function nodesToRetain(
  tx: Db,
  loaded: LoadedRecords,
  confirmedAt: number,
  update: Update,
): Promise<RetainedNode[]> {
  const missing = [...loaded.retainedNodes.values()].filter(({ node }) => !update.nodes.has(node.certname));
  const existedAt = loaded.position?.committedAt ?? 0;
  for (const node of loaded.nodes.values()) {
    if (!update.nodes.has(node.certname)) missing.push({ node, ...loaded.layersOf(node), confirmedAt, existedAt });
  }
  const certnames = missing.map(({ node }) => node.certname);
  const recorded = await lastChanges(tx, 'node', certnames);
  return missing.filter((held) => {
    const last = recorded.get(held.node.certname);
    return !last || (last.action === 'delete' && last.committedAt < held.existedAt);
  });
}

async function loadTokens(tx: Db, loaded: LoadedRecords, confirmedAt: number): Promise<Update['tokens']> {
  const live = await readLiveTokens(tx);
  const known = [
    ...loaded.retainedTokens.values(),
    ...[...loaded.tokens.values()].map((token) => ({ ...token, confirmedAt })),
  ];
  const names = known.map(({ name }) => name);
  const recorded = await lastChanges(tx, 'token', names);
  return { live, retained: known.filter(({ name }) => !recorded.has(name)) };
}

/** `confirmedAt` is when `loaded` was last known to be current, in milliseconds since 1970. */
export async function loadUpdate(
  tx: Db,
  loaded: LoadedRecords,
  confirmedAt: number,
  onPage: () => void,
): Promise<Update> {
  const head = await readHead(tx);
  const changesets =
    loaded.position?.triggers === head.triggers ? await changesetsSince(tx, loaded.position) : undefined;
  const changed = changesets && (await kindsChangedIn(tx, changesets));
  const update = new Update(head, changesets === undefined);
  const loaders: Record<Kind, () => Promise<void>> = {
    // A lookup needs only an environment's name, which the node has.
    async environment() {},
    async role() {
      const roles = await readRoles(tx);
      update.roles = new Map(roles.map(({ name, row }) => [name, new LoadedRole(row)]));
    },
    async group() {
      update.groups = (await readGroups(tx)).all;
    },
    async node() {
      for await (const page of nodePages(tx, changesets)) {
        for (const row of page) update.add(row);
        onPage();
      }
    },
  };
  for (const kind of KIND_NAMES) if (!changed || changed.includes(KINDS[kind].inHistory)) await loaders[kind]();
  if (!changed || changed.includes('token')) update.tokens = await loadTokens(tx, loaded, confirmedAt);
  update.hasHeldNodes = update.nodes.size > 0 || (loaded.hasHeldNodes && !update.whole) || (await hasEverHeldNodes(tx));
  if (update.whole) {
    for (const retained of await nodesToRetain(tx, loaded, confirmedAt, update)) update.retain(retained);
  }
  return update;
}
