import { sql } from 'kysely';
import type { Sections } from '../../core/model/tagged.ts';
import type { StackView } from '../../core/schemas/stacks.ts';
import { DECLARED_ENVIRONMENT, DEFAULT_COLUMNS, NODE_COLUMNS } from './rows.ts';
import type { Db } from './tables.ts';

/** These count only where they are set. The last apply's basis is stored, so a new field must not change the digest. */
const OPTIONAL_FIELDS = NODE_COLUMNS.filter((field) => !['params', 'classes'].includes(field)).map((field) => {
  const unset = JSON.stringify(DEFAULT_COLUMNS[field]);
  return sql`${sql.lit(field)} || nullif(to_jsonb(${sql.ref(field)}), ${unset}::jsonb)::text`;
});
const NODE_LINE = sql.join([
  sql`jsonb_build_array(certname, role, params, classes, ${DECLARED_ENVIRONMENT})`,
  ...OPTIONAL_FIELDS,
]);

/** The basis is a digest of what a plan was made against. An override does not change it. */
export async function describeStack(db: Db, name: string): Promise<StackView> {
  const { rows } = await sql<Omit<StackView, 'name'>>`
    select count(*) filter (where kind = 'node') as nodes,
      encode(sha256(convert_to(coalesce(string_agg(line, '' order by kind, name collate "C"), ''), 'UTF8')), 'hex') as basis
    from (
      select 'node' as kind, certname as name, concat(${NODE_LINE}) as line
      from nodes where stack = ${name}
      union all
      select 'role', name, concat(jsonb_build_array(name, default_params), exact, nullif(classes, '{}'), class_order, not_secret)
      from roles where stack = ${name}
      union all
      select 'group', name, concat(jsonb_build_array(name, match, priority, admit, params, classes, exact), class_order, not_secret)
      from encapi_internal.groups where stack = ${name}
    ) as owned`.execute(db);
  return { name, nodes: 0, basis: '', ...rows[0] };
}

/** Starting a thread takes longer than all the rest of a one-VM plan, so a request this small runs where it arrives. */
export const SMALL_REQUEST = { bodyBytes: 16 * 1024, recordBytes: 128 * 1024 };

/** Whether a plan for these stacks, which declares this set, reads few enough records for a small request. */
export async function isSmallPlan(
  db: Db,
  stacks: string[],
  { nodes = [], roles: given = [], groups = [] }: Sections = {},
): Promise<boolean> {
  const certnames = nodes.map(({ certname }) => String(certname));
  const roles = given.filter((role) => role.default_params ?? role.classes).map(({ name }) => String(name));
  if (groups.length > 0 || [...stacks, ...certnames, ...roles].some((name) => name.includes('\0'))) return false;
  // A change of a group reads every node.
  const ownsGroups = sql`exists (select from encapi_internal.groups where stack = any(${stacks}))`;
  // No row is smaller than this, so more rows need not be looked at.
  const rows = Math.ceil(SMALL_REQUEST.recordBytes / 50);
  const { rows: sums } = await sql<{ size: number | null; owns_groups: boolean }>`
    select sum(size) as size, ${ownsGroups} as owns_groups from (
      select octet_length(nodes::text) as size from nodes where stack = any(${stacks}) or certname = any(${certnames})
      union all select octet_length(nodes::text) from nodes
        where role = any(${roles} || array(select name from roles where stack = any(${stacks})))
      union all select octet_length(roles::text) from roles
      union all select octet_length(statuses::text) from statuses
      limit ${rows}
    ) as records`.execute(db);
  return !sums[0]?.owns_groups && (sums[0]?.size ?? 0) <= SMALL_REQUEST.recordBytes;
}
