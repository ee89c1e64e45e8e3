import { sql } from 'kysely';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { KIND_NAMES, type Kind, type RecordKind } from '../../core/model/records.ts';
import type { Edit } from '../../core/redaction/redactor.ts';
import type { Json, JsonObject } from '../../core/values/json.ts';
import { INSUFFICIENT_PRIVILEGE, sqlState } from './failures.ts';
import { TABLES } from './rows.ts';
import type { Db } from './tables.ts';
import { inPages } from './transactions.ts';

// Reads every place where a value can stand, and rewrites it there. Nothing else changes the history.

/** A row holds a whole record twice, and a record can be large. */
const PAGE_ROWS = 200;
/** A search through this many rows of the history ends well before its connection counts as dead. */
const SEARCHED_IDS = 50_000;

export interface HistoryRow {
  id: number;
  changeset: number;
  kind: string;
  name: string;
  before: JsonObject | null;
  after: JsonObject | null;
}

export type HistoryEdit = Edit & { id: number; side: 'before' | 'after' };

function patternsOf(needles: string[]): string[] {
  return needles.map((needle) => `%${needle}%`);
}

/** Oldest first. */
export function historyOf(tx: Db, kind: RecordKind, name: string): AsyncGenerator<HistoryRow[]> {
  const query = sql<HistoryRow>`select id, changeset, kind, name, before, after from encapi_internal.changes
    where kind = ${kind} and name = ${name} order by id`;
  return inPages(tx, query, PAGE_ROWS);
}

/** Needles hold only letters and digits. */
export async function* historyHolding(tx: Db, needles: string[]): AsyncGenerator<HistoryRow[]> {
  const { rows } = await sql<{ last: number | null }>`select max(id) as last from encapi_internal.changes`.execute(tx);
  for (let from = 0; from < (rows[0]?.last ?? 0) && needles.length > 0; from += SEARCHED_IDS) {
    const query = sql<HistoryRow>`select id, changeset, kind, name, before, after from encapi_internal.changes
      where id > ${from} and id <= ${from + SEARCHED_IDS}
        and concat(before, after) like any(${patternsOf(needles)}) order by id`;
    yield* inPages(tx, query, PAGE_ROWS);
  }
}

/** The rows of all records as they are now. */
export async function* recordsHolding(tx: Db, needles: string[]): AsyncGenerator<{ kind: Kind; row: JsonObject }[]> {
  for (const kind of KIND_NAMES) {
    const query = sql<{ kind: Kind; row: JsonObject }>`select ${sql.lit(kind)} as kind, to_jsonb(stored) as row
      from ${sql.table(TABLES[kind].name)} as stored where to_jsonb(stored)::text like any(${patternsOf(needles)})`;
    yield* inPages(tx, query, PAGE_ROWS);
  }
}

/** The columns beside the history that may quote a value. */
const QUOTING_COLUMNS = {
  messages: { table: 'encapi_internal.changesets', key: 'id', column: 'message' },
  marks: { table: 'encapi_internal.stacks', key: 'name', column: 'mark' },
  gate_results: { table: 'encapi_internal.gate_results', key: 'id', column: 'report' },
} as const;
export type Quoting = keyof typeof QUOTING_COLUMNS;

export interface Quote {
  key: string | number;
  content: Json;
}

export function quotesIn(tx: Db, where: Quoting): AsyncGenerator<Quote[]> {
  const { table, key, column } = QUOTING_COLUMNS[where];
  const query = sql<Quote>`select ${sql.ref(key)} as key, ${sql.ref(column)} as content
    from ${sql.table(table)} where ${sql.ref(column)} is not null`;
  return inPages(tx, query, where === 'gate_results' ? 5 : PAGE_ROWS);
}

export async function rewriteQuote(tx: Db, where: Quoting, { key: id, content }: Quote): Promise<void> {
  const { table, key, column } = QUOTING_COLUMNS[where];
  const text = typeof content === 'string' ? content : JSON.stringify(content);
  await sql`update ${sql.table(table)} set ${sql.ref(column)} = ${text} where ${sql.ref(key)} = ${id}`.execute(tx);
}

/** The rest of each row stays in Postgres, which keeps numbers that a double would round. */
export async function rewriteHistory(tx: Db, edits: HistoryEdit[]): Promise<void> {
  for (const side of ['before', 'after'] as const) {
    // One statement changes a row only once.
    for (let left = edits.filter((edit) => edit.side === side); left.length > 0; ) {
      const round = new Set(new Map(left.map((edit) => [edit.id, edit])).values());
      await sql`update encapi_internal.changes as c set ${sql.ref(side)} = jsonb_set(${sql.ref(side)}, path, value)
        from jsonb_to_recordset(${JSON.stringify([...round])}::jsonb) as edit (id bigint, path text[], value jsonb)
        where c.id = edit.id`.execute(tx);
      left = left.filter((edit) => !round.has(edit));
    }
  }
}

/** Runs `work` without the triggers that keep the history append-only. No other transaction ever sees them off. */
export async function withHistoryWritable<Result>(tx: Db, work: () => Promise<Result>): Promise<Result> {
  const switchTriggers = (state: string): Promise<unknown> =>
    sql`alter table encapi_internal.changes ${sql.raw(state)} trigger encapi_append_only;
      alter table encapi_internal.changesets ${sql.raw(state)} trigger encapi_sealed`.execute(tx);
  await switchTriggers('disable').catch((error) => {
    if (sqlState(error) !== INSUFFICIENT_PRIVILEGE) throw error;
    const message = "only the owner of encapi's tables can redact; use a replica that connects as that role";
    throw new EncapiError('conflict', message);
  });
  const result = await work();
  await switchTriggers('enable always');
  return result;
}

/** Changes the message that this transaction's changeset will get. */
export async function changeOwnMessage(tx: Db, change: (message: string) => string): Promise<void> {
  const { rows } = await sql<{ message: string | null }>`select encapi_internal.setting('message') as message`.execute(
    tx,
  );
  await sql`select set_config('encapi.message', ${change(rows[0]?.message ?? '')}, true)`.execute(tx);
}
