import { type RawBuilder, sql } from 'kysely';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import type { Kind } from '../../core/model/records.ts';
import { sameValue } from '../../core/values/compare.ts';
import type { Rows } from './rows.ts';
import { TABLES } from './rows.ts';
import type { Db } from './tables.ts';

// The columns that additive migrations bring. Such a migration waits while the database is read-only or a table is
// held, and restoring an older backup undoes it. Meanwhile, records that do not need it are read and written all the same.

/** Each with its default, in SQL. */
const LATER_COLUMNS: Record<Kind, Record<string, string>> = {
  environment: {},
  role: { exact: 'null::text', classes: "'{}'::jsonb" },
  group: {},
  node: { class_order: 'null::jsonb', verbatim: 'false', no_environment: 'false', exact: 'null::text' },
};

/** The table of a kind, for reading. Postgres takes a name from the inner query if it has it, else from the outer one. */
export function readable<K extends Kind>(kind: K): RawBuilder<Rows[K]> {
  const { name, columns } = TABLES[kind];
  const defaults = Object.entries(LATER_COLUMNS[kind]).map(
    ([column, value]) => sql`${sql.raw(value)} as ${sql.ref(column)}`,
  );
  if (defaults.length === 0) return sql`${sql.table(name)}`;
  return sql`(select present.* from (select ${sql.join(defaults)}) as absent,
    lateral (select ${sql.join(columns.map((column) => sql.ref(column)))} from ${sql.table(name)}) as present)`;
}

export function migrationPending(): EncapiError {
  return new EncapiError(
    'unavailable',
    'this needs a migration that has not run yet; the server log says why it waits',
  );
}

/** The columns to write these rows to. It refuses rows that need a column which the table lacks. */
export async function writableColumns(tx: Db, kind: Kind, rows: object[]): Promise<string[]> {
  const { name, columns } = TABLES[kind];
  const later = Object.keys(LATER_COLUMNS[kind]);
  if (later.length === 0) return columns;
  const { rows: present } = await sql<{ attname: string }>`
    select attname from pg_attribute where attrelid = ${name}::regclass and not attisdropped`.execute(tx);
  const missing = later.filter((column) => !present.some(({ attname }) => attname === column));
  const needsMissing = (row: object): boolean =>
    Object.entries(row).some(([column, value]) =>
      column === 'role' ? value === null : missing.includes(column) && value && !sameValue(value, {}),
    );
  if (missing.length > 0 && rows.some(needsMissing)) throw migrationPending();
  return columns.filter((column) => !missing.includes(column));
}
