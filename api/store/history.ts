import { type Selectable, sql } from 'kysely';
import type { JsonObject } from '../../core/json.ts';
import type { Authorship, ChangesetView, HistoryFilter, Page } from '../../core/schemas/history.ts';
import type { ChangeRow, Db } from './tables.ts';

const DEFAULT_PAGE = 50;

export type AuthoredChange = Selectable<ChangeRow> & Authorship;

/** Newest first. */
export function listChanges(db: Db, filter: HistoryFilter): Promise<AuthoredChange[]> {
  let query = db
    .selectFrom('encapi_internal.changes as c')
    .innerJoin('encapi_internal.changesets as s', 's.id', 'c.changeset')
    .selectAll('c')
    .select(['s.at', 's.actor', 's.stack', 's.message', 's.git_commit'])
    .orderBy('c.id', 'desc')
    .limit(filter.limit ?? DEFAULT_PAGE);
  if (filter.certname !== undefined) {
    query = query.where('c.name', '=', filter.certname).where('c.kind', 'in', ['node', 'enrollment', 'autosign']);
  }
  if (filter.role !== undefined) query = query.where('c.name', '=', filter.role).where('c.kind', '=', 'role');
  if (filter.changeset !== undefined) query = query.where('c.changeset', '=', filter.changeset);
  if (filter.before !== undefined) query = query.where('c.id', '<', filter.before);
  return query.execute();
}

export function listChangesets(db: Db, page: Page): Promise<ChangesetView[]> {
  return db
    .selectFrom('audit.changesets')
    .select(['changeset', 'at', 'actor', 'stack', 'message', 'git_commit', 'changes'])
    .where('changeset', '<', page.before ?? Number.MAX_SAFE_INTEGER)
    .orderBy('changeset', 'desc')
    .limit(page.limit ?? DEFAULT_PAGE)
    .execute();
}

export async function findChangeset(db: Db, id: number): Promise<ChangesetView | undefined> {
  const [nearest] = await listChangesets(db, { before: id + 1, limit: 1 });
  return nearest?.changeset === id ? nearest : undefined;
}

export interface NetChange {
  kind: string;
  name: string;
  before: JsonObject | null;
  after: JsonObject | null;
  /** The latest changeset to touch the record, if the record is no longer as `after` has it. */
  superseded_by: number | null;
}

/** What a changeset did to each record, however many statements it took. */
export async function netChanges(db: Db, changeset: number): Promise<NetChange[]> {
  const { rows } = await sql<NetChange>`
    select net.*, case when latest.after is distinct from net.after then latest.changeset end as superseded_by
    from (
      select kind, name, (array_agg(before order by id))[1] as before, (array_agg(after order by id desc))[1] as after
      from encapi_internal.changes where changeset = ${changeset} group by kind, name
    ) as net
    cross join lateral (
      select changeset, after from encapi_internal.changes
      where name = net.name and kind = net.kind order by id desc limit 1
    ) as latest
    where net.before is distinct from net.after
    order by net.kind desc, net.name`.execute(db);
  return rows;
}

export async function recordSigningDecision(
  tx: Db,
  certname: string,
  action: 'sign' | 'refuse',
  facts: JsonObject,
): Promise<void> {
  await tx
    .insertInto('encapi_internal.changes')
    .values({
      changeset: sql`encapi_internal.current_changeset()`,
      kind: 'autosign',
      name: certname,
      action,
      after: facts,
    })
    .execute();
}
