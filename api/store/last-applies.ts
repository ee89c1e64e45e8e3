import { sql } from 'kysely';
import type { Reports } from '../../core/plan/marks.ts';
import type { Db } from './tables.ts';

// What the last apply of each stack left behind.

interface Listed {
  environments: string[];
  /** A digest of each role and environment that it defined. */
  definitions: string[];
}

export interface LastApply extends Listed, Reports {
  stack: string;
  at: string;
  actor: string;
  /** The id of the state that holds the stack. */
  holder: string | null;
  /** The mark of that state's last commit. */
  mark: string | null;
  /** The basis of the stack after that commit. */
  basis: string | null;
  /** The fields that were sensitive in that commit. */
  sensitive: string[];
  /** False if the state may differ from that commit: the database may have been restored, or an apply has broken off. */
  is_original: boolean;
}

type Commit = Reports & { sensitive: string[]; holder: string; mark: string; basis: string; certnames: string[] };

/** Those of the named stacks and of the stack that `holder` holds or, without a filter, of all. By stack. */
export async function lastApplies(
  db: Db,
  filter?: { stacks: string[]; holder?: string },
): Promise<Map<string, LastApply>> {
  const { rows } = await sql<LastApply>`
    select stack, at, actor, environments, definitions, holder, basis, sensitive, report, has_copy,
      (select mark from encapi_internal.stacks where name = stack) as mark,
      coalesce(xid::xid = xmin, false) and at > pg_postmaster_start_time() as is_original
    from encapi_internal.last_applies
    ${filter ? sql`where stack = any(${filter.stacks}) or holder = ${filter.holder ?? null}` : sql``}`.execute(db);
  return new Map(rows.map((row) => [row.stack, row]));
}

/** The stacks whose last commit had sensitive fields, each with those. */
export async function sensitiveFieldsOfStacks(db: Db): Promise<Pick<LastApply, 'stack' | 'sensitive'>[]> {
  const { rows } = await sql<LastApply>`
    select stack, sensitive from encapi_internal.last_applies where cardinality(sensitive) > 0`.execute(db);
  return rows;
}

/** For each of the digests, the first stack by name, other than those in `except`, whose last apply had that definition. */
export async function stacksDefining(db: Db, digests: string[], except: string[]): Promise<Map<string, string>> {
  if (digests.length === 0) return new Map();
  const { rows } = await sql<{ digest: string; stack: string }>`
    select digest, min(stack collate "C") as stack from encapi_internal.last_applies, unnest(definitions) as digest
    where stack <> all(${except}) and digest = any(${digests}) group by digest`.execute(db);
  return new Map(rows.map(({ digest, stack }) => [digest, stack]));
}

/** The nodes of the holder's last commit: their number, and their names up to `limit`. */
export async function committedNodes(
  db: Db,
  stack: string,
  limit?: number,
): Promise<{ count: number; certnames: string[] }> {
  const { rows } = await sql<{ count: number; certnames: string[] }>`
    select cardinality(certnames) as count, certnames[:coalesce(${limit ?? null}, cardinality(certnames))] as certnames
    from encapi_internal.last_applies where stack = ${stack}`.execute(db);
  return rows[0] ?? { count: 0, certnames: [] };
}

/** The stack keeps its holder. */
export async function recordApply(tx: Db, stack: string, { environments, definitions }: Listed): Promise<void> {
  await sql`insert into encapi_internal.last_applies (stack, at, actor, environments, definitions)
    values (${stack}, now(), encapi_internal.setting('actor'), ${environments}, ${definitions})
    on conflict (stack) do update set (at, actor, environments, definitions)
      = (excluded.at, excluded.actor, excluded.environments, excluded.definitions)`.execute(tx);
}

/** Follows `recordApply`. */
export async function recordCommit(tx: Db, stack: string, commit: Commit): Promise<void> {
  const { holder, mark, basis, sensitive, certnames, report, has_copy } = commit;
  await sql`update encapi_internal.last_applies
    set (holder, basis, sensitive, certnames, report, has_copy, xid)
      = (${holder}, ${basis}, ${sensitive}, ${certnames}, ${report}, ${has_copy}, pg_current_xact_id())
    where stack = ${stack}`.execute(tx);
  await sql`insert into encapi_internal.stacks (name, mark) values (${stack}, ${mark})
    on conflict (name) do update set mark = excluded.mark`.execute(tx);
}

/** A confirmation belongs to its commit, and leaves `is_original` as it is. */
export async function storeReports(
  tx: Db,
  stack: string,
  { report, has_copy }: Reports,
  confirms: boolean,
): Promise<void> {
  await sql`update encapi_internal.last_applies set (report, has_copy) = (${report}, ${has_copy}),
      xid = case when ${confirms} and xid::xid = xmin then pg_current_xact_id() end
    where stack = ${stack}`.execute(tx);
}

/** Removes what applies have recorded of a stack, its holder and its mark too. */
export async function forgetStack(tx: Db, stack: string): Promise<void> {
  await tx.deleteFrom('encapi_internal.stacks').where('name', '=', stack).execute();
  await sql`delete from encapi_internal.last_applies where stack = ${stack}`.execute(tx);
}
