import { sql } from 'kysely';
import type { Move } from '../../core/classify/memberships.ts';
import type { Groups } from '../../core/match/groups.ts';
import type { KnownFacts } from '../../core/match/known-facts.ts';
import { MICROSECONDS_NOW } from './clock.ts';
import { KEPT_UNKNOWN_HOSTS } from './lookups.ts';
import { readVersion, requireCurrentVersion } from './schema-version.ts';
import type { Db } from './tables.ts';

// The last known facts of hosts, by their certnames in lower case.

const PAGE_ROWS = 500;

export interface StoredFacts extends KnownFacts {
  certname: string;
  version: number;
}

export type FactsWithMoves = KnownFacts & { certname: string; moves: Move[] };

const COLUMNS = sql`certname, known as "values", seen, version`;

/** The rows of a write count up from this, so that versions rise even if the clock is set back. */
const LATEST_VERSION = sql`(select greatest(max(version), ${MICROSECONDS_NOW}::bigint) from encapi_internal.facts)`;

/** A write of facts or memberships. They take one lock in turn, which is not that of the records. */
export function factsTransaction<Result>(db: Db, work: (tx: Db) => Promise<Result>): Promise<Result> {
  return db
    .transaction()
    .setIsolationLevel('read committed')
    .execute(async (tx) => {
      await sql`set local lock_timeout = '30s'; set local idle_in_transaction_session_timeout = '20s';
        select pg_advisory_xact_lock(1701733217, 3)`.execute(tx);
      requireCurrentVersion(await readVersion(tx));
      return work(tx);
    });
}

/** The hosts that were written after `version`, in the order of their writes. */
export async function* factPages(db: Db, version = 0): AsyncGenerator<StoredFacts[]> {
  for (let after: number | undefined = version; after !== undefined; ) {
    const { rows }: { rows: StoredFacts[] } = await sql<StoredFacts>`
      select ${COLUMNS} from encapi_internal.facts where version > ${after} order by version limit ${PAGE_ROWS}`.execute(
      db,
    );
    if (rows.length > 0) yield rows;
    after = rows[PAGE_ROWS - 1]?.version;
  }
}

export async function factsOfHosts(db: Db, certnames: string[]): Promise<Map<string, FactsWithMoves>> {
  const folded = certnames.map((certname) => certname.toLowerCase());
  const { rows } = await sql<FactsWithMoves>`
    select ${COLUMNS}, moves from encapi_internal.facts where certname = any(${folded})`.execute(db);
  return new Map(rows.map((row) => [row.certname, row]));
}

/** Of these hosts, or of all. */
export async function readKnownFacts(db: Db, certnames?: string[]): Promise<Map<string, KnownFacts>> {
  if (certnames) return factsOfHosts(db, certnames);
  const known = new Map<string, KnownFacts>();
  for await (const page of factPages(db)) for (const row of page) known.set(row.certname, row);
  return known;
}

export function knowing(groups: Groups, known: Map<string, KnownFacts>): Groups {
  return groups.knowing((certname) => known.get(certname)?.values);
}

/** The groups with the facts of these hosts, or of all. It reads nothing if no rule needs them. */
export async function withKnownFacts(db: Db, groups: Groups, certnames?: string[]): Promise<Groups> {
  return groups.sentFields.length === 0 ? groups : knowing(groups, await readKnownFacts(db, certnames));
}

/** It needs a `factsTransaction`. */
export async function saveFacts(tx: Db, hosts: FactsWithMoves[], isImport: boolean): Promise<StoredFacts[]> {
  const { rows } = await sql<Pick<StoredFacts, 'certname' | 'version'>>`
    insert into encapi_internal.facts as f (certname, known, seen, moves, imported_at, version)
    select host ->> 'certname', host -> 'values', host -> 'seen', host -> 'moves', case when ${isImport} then now() end,
      ${LATEST_VERSION} + place
    from jsonb_array_elements(${JSON.stringify(hosts)}::jsonb) with ordinality as given (host, place)
    on conflict (certname) do update set known = excluded.known, seen = excluded.seen, moves = excluded.moves,
      imported_at = coalesce(excluded.imported_at, f.imported_at), version = excluded.version
    returning certname, version`.execute(tx);
  const versions = new Map(rows.map(({ certname, version }) => [certname, version]));
  return hosts.map(({ certname, values, seen }) => ({ certname, values, seen, version: versions.get(certname) ?? 0 }));
}

/** An import may come before the rule or the nodes that it is for, so it stays for a day. */
const IS_SETTLED = sql`(imported_at is null or imported_at < now() - interval '1 day')`;

/**
 * Forgets the values that no rule reads and that no host has sent for a day, and the unlisted hosts beyond the latest.
 * It needs a `factsTransaction`.
 */
export async function pruneFacts(tx: Db, readFields: string[]): Promise<void> {
  await sql`delete from encapi_internal.facts where ${IS_SETTLED} and certname in (
    select certname from encapi_internal.facts as f where not exists (select from nodes where lower(certname) = f.certname)
    order by version desc offset ${KEPT_UNKNOWN_HOSTS})`.execute(tx);
  await sql`with unread as (
      select certname, array_agg(key) as fields, row_number() over () as place from encapi_internal.facts, jsonb_each(seen)
      where ${IS_SETTLED} and key <> all (${readFields}) and to_timestamp(value::float8 / 1000) < now() - interval '1 day'
      group by certname)
    update encapi_internal.facts as f set known = known - fields, seen = seen - fields,
      moves = coalesce((select jsonb_agg(move) from jsonb_array_elements(moves) as move where not move -> 'after' ?| fields), '[]'),
      version = ${LATEST_VERSION} + place
    from unread where unread.certname = f.certname`.execute(tx);
}
