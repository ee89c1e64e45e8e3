import { sql } from 'kysely';
import type { StackView } from '../../core/schemas/stacks.ts';
import { DECLARED_ENVIRONMENT, FIELD_COLUMNS } from './rows.ts';
import type { Db } from './tables.ts';

/** The basis is a digest of what a plan was made against. An override does not change it. */
export async function describeStack(db: Db, name: string): Promise<StackView> {
  const { rows } = await sql<Omit<StackView, 'name'>>`
    select count(*) filter (where kind = 'node') as nodes,
      encode(sha256(convert_to(coalesce(string_agg(line, '' order by kind, name collate "C"), ''), 'UTF8')), 'hex') as basis
    from (
      select 'node' as kind, certname as name, jsonb_build_array(certname, role, ${FIELD_COLUMNS},
        ${DECLARED_ENVIRONMENT})::text as line
      from nodes where stack = ${name}
      union all
      select 'role', name, jsonb_build_array(name, default_params)::text from roles where stack = ${name}
    ) as owned`.execute(db);
  return { name, nodes: 0, basis: '', ...rows[0] };
}

export async function readMark(db: Db, name: string): Promise<string | undefined> {
  return (await db.selectFrom('encapi_internal.stacks').select('mark').where('name', '=', name).executeTakeFirst())
    ?.mark;
}

export async function storeMark(tx: Db, name: string, mark: string): Promise<void> {
  await tx
    .insertInto('encapi_internal.stacks')
    .values({ name, mark })
    .onConflict((conflict) => conflict.column('name').doUpdateSet({ mark }))
    .execute();
}
