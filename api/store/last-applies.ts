import { sql } from 'kysely';
import type { Db } from './tables.ts';

// What the last apply of each stack left behind.

export interface LastApply {
  stack: string;
  at: string;
  actor: string;
  environments: string[];
  /** The id of the state that holds the stack. */
  holder: string | null;
  /** The basis of the stack after that state's last commit. */
  basis: string | null;
  /** The fields that were sensitive in that commit. */
  sensitive: string[];
  /** False if the database may have been restored since that commit, and so may lack later ones. */
  is_original: boolean;
}

export type Commit = { holder: string; basis: string; sensitive: string[] };

/** Those of the named stacks and of the stack that `holder` holds or, without a filter, of all. By stack. */
export async function lastApplies(
  db: Db,
  filter?: { stacks: string[]; holder?: string },
): Promise<Map<string, LastApply>> {
  const { rows } = await sql<LastApply>`
    select stack, at, actor, environments, holder, basis, sensitive,
      coalesce(xid::xid = xmin, false) and at > pg_postmaster_start_time() as is_original
    from encapi_internal.last_applies
    ${filter ? sql`where stack = any(${filter.stacks}) or holder = ${filter.holder ?? null}` : sql``}`.execute(db);
  return new Map(rows.map((row) => [row.stack, row]));
}

/** Without `commit`, the stack keeps its holder. */
export async function recordApply(tx: Db, stack: string, environments: string[], commit?: Commit): Promise<void> {
  await sql`insert into encapi_internal.last_applies (stack, at, actor, environments)
    values (${stack}, now(), encapi_internal.setting('actor'), ${environments})
    on conflict (stack) do update set (at, actor, environments) = (excluded.at, excluded.actor, excluded.environments)`.execute(
    tx,
  );
  if (!commit) return;
  await sql`update encapi_internal.last_applies
    set (holder, basis, sensitive, xid) = (${commit.holder}, ${commit.basis}, ${commit.sensitive}, pg_current_xact_id())
    where stack = ${stack}`.execute(tx);
}

/** Removes what applies have recorded of a stack, its holder and its mark too. */
export async function forgetStack(tx: Db, stack: string): Promise<void> {
  await tx.deleteFrom('encapi_internal.stacks').where('name', '=', stack).execute();
  await sql`delete from encapi_internal.last_applies where stack = ${stack}`.execute(tx);
}
