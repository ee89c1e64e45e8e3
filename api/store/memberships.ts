import { sql } from 'kysely';
import type { Membership } from '../../core/classify/memberships.ts';
import type { Db } from './tables.ts';

// The groups on facts that each host is in, for the audit views. Each write needs a `factsTransaction`.

/** What has changed since the memberships were worked out. */
export interface MembershipLag {
  revision: number;
  /** Set if a role or a group has, or if they have never been worked out. */
  isWhole: boolean;
  certnames: string[];
}

export async function readMembershipLag(tx: Db): Promise<MembershipLag> {
  const { rows } = await sql<MembershipLag>`
    with state as (select max(revision) as revision from encapi_internal.memberships_state),
    changed as (
      select kind, name from encapi_internal.changes where changeset in (
        select id from encapi_internal.changesets where revision > (select revision from state)))
    select (select coalesce(max(revision), 0) from encapi_internal.changesets) as revision,
      revision is null or exists (select from changed where kind in ('role', 'group')) as "isWhole",
      array(select distinct name from changed where kind = 'node') as certnames
    from state`.execute(tx);
  return rows[0] as MembershipLag;
}

export async function saveMembershipState(tx: Db, revision: number, fields: string[]): Promise<void> {
  await sql`insert into encapi_internal.memberships_state (revision, fields) values (${revision}, ${fields})
    on conflict (is_the_row) do update set revision = excluded.revision, fields = excluded.fields`.execute(tx);
}

/** The nodes, and the hosts that have facts or have been admitted. */
const HOSTS = sql`(select certname from nodes union select certname from encapi_internal.facts
  union select certname from encapi_internal.lookups where result = 'admitted')`;

export async function allHosts(tx: Db): Promise<string[]> {
  return (await sql<{ certname: string }>`${HOSTS}`.execute(tx)).rows.map(({ certname }) => certname);
}

export async function admittedWithoutMembership(db: Db): Promise<string[]> {
  const { rows } = await sql<{ certname: string }>`select certname from encapi_internal.lookups as l
    where result = 'admitted' and not exists (select from encapi_internal.memberships where certname = l.certname)`.execute(
    db,
  );
  return rows.map(({ certname }) => certname);
}

export async function saveMemberships(tx: Db, memberships: Membership[]): Promise<void> {
  await sql`insert into encapi_internal.memberships
    select * from jsonb_populate_recordset(null::encapi_internal.memberships, ${JSON.stringify(memberships)}::jsonb)
      as given where given is distinct from (select m from encapi_internal.memberships as m where certname = given.certname)
    on conflict (certname) do update set groups = excluded.groups, undecided = excluded.undecided,
      admitted_by = excluded.admitted_by, failure = excluded.failure`.execute(tx);
}

export async function clearMemberships(tx: Db): Promise<void> {
  await sql`delete from encapi_internal.memberships; delete from encapi_internal.memberships_state`.execute(tx);
}

export async function pruneMemberships(tx: Db): Promise<void> {
  await sql`delete from encapi_internal.memberships as m
    where not exists (select from ${HOSTS} as hosts where certname = m.certname)`.execute(tx);
}
