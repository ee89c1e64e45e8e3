import { sql } from 'kysely';
import type { StackDetails, StackSummary } from '../../core/schemas/stacks.ts';
import { readGroups } from './groups.ts';
import { lastChangesetOf } from './history.ts';
import { lastApplies } from './last-applies.ts';
import { ROLE } from './rows.ts';
import type { Db } from './tables.ts';

// Stacks as `encapi stack list` and `show` give them.

type Counts = Pick<StackSummary, 'name' | 'nodes' | 'definitions' | 'groups' | 'last_asked'>;

/** Every stack that owns a record or has been applied, or with `only` just that one. */
export async function stackSummaries(db: Db, only?: string): Promise<StackSummary[]> {
  const applies = await lastApplies(db, only === undefined ? undefined : { stacks: [only] });
  // For a stack that no apply has been recorded of, the history has the last one that changed something.
  const { rows } = await sql<Counts & { at: string | null; actor: string | null }>`
    select counts.*, latest.at, latest.actor
    from (
      select stack as name, count(*) filter (where kind = 'node') as nodes,
        count(*) filter (where kind = 'definition') as definitions, count(*) filter (where kind = 'group') as groups,
        max(last_asked) as last_asked
      from (
        select stack, 'node' as kind, last_asked from nodes join audit.last_seen using (certname)
        union all select stack, 'definition', null from roles
        union all select stack, 'definition', null from statuses
        union all select stack, 'group', null from encapi_internal.groups
        union all select name, 'mark', null from encapi_internal.stacks
        union all select stack, 'apply', null from encapi_internal.last_applies
      ) as owned
      where ${only === undefined ? sql`stack is not null` : sql`stack = ${only}`} group by stack
    ) as counts
    left join lateral (${lastChangesetOf(sql`counts.name`)}) as latest on true
    order by counts.name collate "C"`.execute(db);
  return rows.map(({ at, actor, ...counts }) => {
    const last = applies.get(counts.name);
    return { ...counts, holder: last?.holder ?? null, applied_at: last?.at ?? at, applied_by: last?.actor ?? actor };
  });
}

export async function stackDefinitions(
  db: Db,
  name: string,
): Promise<Pick<StackDetails, 'roles' | 'environments' | 'group_names'>> {
  const defined = async (table: 'roles' | 'statuses'): Promise<string[]> =>
    (await db.selectFrom(table).select('name').where('stack', '=', name).orderBy('name').execute()).map(
      (row) => row.name,
    );
  const group_names = (await readGroups(db)).all.flatMap((group) => (group.stack === name ? group.name : [])).sort();
  return { roles: await defined('roles'), environments: await defined('statuses'), group_names };
}

export async function stackDetails(db: Db, name: string): Promise<StackDetails | undefined> {
  const [summary] = await stackSummaries(db, name);
  if (!summary) return undefined;
  const members = await sql<StackDetails['members'][number]>`
    select certname, ${ROLE} as role, environment, last_asked from audit.last_seen
    where certname in (select certname from nodes where stack = ${name}) order by certname`.execute(db);
  return { ...summary, ...(await stackDefinitions(db, name)), members: members.rows };
}
