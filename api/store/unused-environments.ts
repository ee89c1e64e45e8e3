import { sql } from 'kysely';
import type { Db } from './tables.ts';

// The environments that may go once nothing uses them: those of a stack, and feature environments, which a timed
// override has created.

/** For a row of `statuses`: its last change created it, outside any apply, together with an override into it. */
const IS_FEATURE_ENVIRONMENT = sql<boolean>`coalesce((
  select own.action = 'create' and changesets.stack is null and exists (
    select from encapi_internal.changes as moved
    where moved.changeset = own.changeset and moved.kind = 'node' and moved.after ->> 'override_environment' = own.name)
  from encapi_internal.changes as own join encapi_internal.changesets on changesets.id = own.changeset
  where own.kind = 'status' and own.name = statuses.name order by own.id desc limit 1), false)`;

/** Those of the names that are feature environments which no node uses and no stack lists. */
export async function unusedFeatureEnvironments(tx: Db, names: string[]): Promise<string[]> {
  const { rows } = await sql<{ name: string }>`
    with found as materialized (select name from statuses where name = any(${names}) and ${IS_FEATURE_ENVIRONMENT})
    select name from found
    where not exists (select from encapi_internal.last_applies where name = any(environments))
      and not exists (select from nodes where name in (environment, previous_environment))`.execute(tx);
  return rows.map(({ name }) => name);
}

/**
 * Those of the environments that belong to one of the stacks or are feature environments, and that no other stack lists and no other node uses.
 * One without a definition belongs to the stack whose apply last wrote it. `taken` names the nodes that join the stacks.
 */
export async function removableEnvironments(
  tx: Db,
  names: string[],
  stacks: string[],
  taken: string[],
): Promise<string[]> {
  if (names.length === 0) return [];
  const { rows } = await sql<{ name: string }>`
    select name from statuses
    where name = any(${names})
      and (${IS_FEATURE_ENVIRONMENT} or coalesce(stack, (
        select changesets.stack
        from encapi_internal.changes join encapi_internal.changesets on changesets.id = changes.changeset
        where changes.kind = 'status' and changes.name = statuses.name order by changes.id desc limit 1)) = any(${stacks}))
      and not exists (
        select from encapi_internal.last_applies as other
        where other.stack <> all(${stacks}) and statuses.name = any(other.environments))
      and not exists (
        select from nodes
        where statuses.name in (environment, previous_environment)
          and coalesce(nodes.stack, '') <> all(${stacks}) and certname <> all(${taken}))
    order by name`.execute(tx);
  return rows.map(({ name }) => name);
}
