import { KIND_NAMES, KINDS, type Kind } from '../../core/model/records.ts';
import {
  changesetsSince,
  hasEverHeldNodes,
  kindsChangedIn,
  nodePages,
  readHead,
  readRoles,
  readTokens,
} from '../store/feed.ts';
import { readGroups } from '../store/groups.ts';
import {
  createdAfter,
  type RetainedRow,
  readInstallation,
  readLoss,
  retainedPages,
  rewrittenAfter,
} from '../store/retained.ts';
import type { Db } from '../store/tables.ts';
import { type LoadedRecords, Update } from './loaded-records.ts';
import { LoadedRole } from './loaded-role.ts';
import { Retained } from './retained.ts';

// Works out, within one snapshot of the database, how the records in memory have to change to equal it.

/** `earlier` is given if the database still has the same generation. */
async function loadRetained(tx: Db, update: Update, earlier: Retained | undefined, onPage: () => void): Promise<void> {
  const rows: RetainedRow[] = [];
  for await (const page of retainedPages(tx, !earlier)) {
    for (const row of page) {
      if (row.kind === 'token') update.retainedTokens.push({ ...row.record, confirmedAt: row.confirmed_at });
      else rows.push(row);
    }
    onPage();
  }
  if (rows.length === 0) return;
  const { late_from: from = 0, is_merged: isMerged = true } = (await readLoss(tx)).entry ?? {};
  update.retained = new Retained(
    rows,
    { from, isMerged, ...(await createdAfter(tx, from)), rewritten: await rewrittenAfter(tx, from) },
    (await readGroups(tx)).all,
    earlier,
  );
}

export async function loadUpdate(tx: Db, loaded: LoadedRecords, onPage: () => void): Promise<Update> {
  const head = await readHead(tx);
  const changesets =
    loaded.position?.triggers === head.triggers ? await changesetsSince(tx, loaded.position) : undefined;
  const changed = changesets && (await kindsChangedIn(tx, changesets));
  const hasChanged = (kind: string): boolean => !changed || changed.includes(kind);
  const update = new Update(head, changesets === undefined);
  const loaders: Record<Kind, () => Promise<void>> = {
    // A lookup needs only an environment's name, which the node has.
    async environment() {},
    async role() {
      const roles = await readRoles(tx);
      update.roles = new Map(
        roles.map(({ name, row, stack, not_secret }) => [name, new LoadedRole(row, stack, not_secret)]),
      );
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
  for (const kind of KIND_NAMES) if (hasChanged(KINDS[kind].inHistory)) await loaders[kind]();
  if (hasChanged('token')) update.tokens = await readTokens(tx);
  update.hasHeldNodes = update.nodes.size > 0 || (loaded.hasHeldNodes && !update.whole) || (await hasEverHeldNodes(tx));
  update.installation = (hasChanged('loss') ? null : loaded.installation) ?? (await readInstallation(tx));
  if (hasChanged('loss')) await loadRetained(tx, update, undefined, onPage);
  else if (loaded.retained || loaded.retainedTokens.size > 0) await loadRetained(tx, update, loaded.retained, onPage);
  update.hasHeldNodes ||= update.retained !== undefined;
  return update;
}
