import { sql } from 'kysely';
import { Groups, NO_GROUPS } from '../../core/match/groups.ts';
import { listRecords } from './records.ts';
import type { Db } from './tables.ts';

/** Every write of a node needs all groups, so a thread keeps the last that it has read. */
let lastRead: { stamp: string; groups: Groups } | undefined;

/** Changes with every write to the table. Null if it is empty. */
async function readStamp(db: Db): Promise<string | null> {
  const { rows } = await sql<{ stamp: string | null }>`
    select sha256(textsend(string_agg(concat(xmin, ctid), '') || extract(epoch from max(updated_at))))::text as stamp
    from encapi_internal.groups`.execute(db);
  return rows[0]?.stamp ?? null;
}

/** All groups. Nobody may change what it returns. */
export async function readGroups(db: Db): Promise<Groups> {
  const stamp = await readStamp(db);
  if (!stamp) return NO_GROUPS;
  if (lastRead?.stamp === stamp) return lastRead.groups;
  const groups = new Groups(await listRecords(db, 'group'));
  if ((await readStamp(db)) === stamp) lastRead = { stamp, groups };
  return groups;
}

/** The hosts that got an answer in the last day and are not nodes, so that a group may admit them. `among` narrows them. */
export async function unlistedAskers(db: Db, among?: string[]): Promise<string[]> {
  if (among?.length === 0) return [];
  const { rows } = await sql<{ certname: string }>`
    select distinct certname from encapi_internal.lookups as l
    where result in ('admitted', 'known') and last_at > now() - interval '1 day' and ${among ? sql`certname = any(${among})` : sql`true`}
      and not exists (select from nodes where certname = l.certname)
    order by certname`.execute(db);
  return rows.map(({ certname }) => certname);
}

/** Those of the hosts that a group, or the fallback, has answered for in the last day. */
export async function answeredLately(db: Db, result: 'admitted' | 'fallback', certnames: string[]): Promise<string[]> {
  if (certnames.length === 0) return [];
  const { rows } = await sql<{ certname: string }>`
    select certname from encapi_internal.lookups
    where result = ${result} and certname = any(${certnames}) and last_at > now() - interval '1 day'`.execute(db);
  return rows.map(({ certname }) => certname);
}

/** `unlistedAskers` as it was at an earlier time. `unlistedThen` are the nodes that have been created since. */
export async function earlierAskers(db: Db, microseconds: string, unlistedThen: string[]): Promise<string[]> {
  const { rows } = await sql<{ certname: string }>`
    select distinct certname from encapi_internal.lookups as l, to_timestamp(${microseconds}::numeric / 1000000) as moment
    where result in ('admitted', 'known') and first_at <= moment and last_at > moment - interval '1 day'
      and (certname = any(${unlistedThen}) or not exists (select from nodes where certname = l.certname))`.execute(db);
  return rows.map(({ certname }) => certname);
}

/** The hosts that the fallback has answered for in the last day. */
export async function passedOnLately(db: Db): Promise<string[]> {
  const { rows } = await sql<{ certname: string }>`
    select certname from encapi_internal.lookups where result = 'fallback' and last_at > now() - interval '1 day'`.execute(
    db,
  );
  return rows.map(({ certname }) => certname);
}

/** `unlistedThen` are nodes that count as unlisted. */
export async function unlistedAmong(db: Db, certnames: string[], unlistedThen: string[]): Promise<string[]> {
  const { rows } = await sql<{ name: string }>`
    select name from unnest(${certnames}::text[]) as name
    where name = any(${unlistedThen}) or not exists (select from nodes where certname = name)
    order by name`.execute(db);
  return rows.map(({ name }) => name);
}
