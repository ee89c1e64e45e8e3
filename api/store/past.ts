import { sql } from 'kysely';
import { byKind, KIND_NAMES, KINDS, type Kind, type Records } from '../../core/model/records.ts';
import { type Rows, TABLES } from './rows.ts';
import type { Db } from './tables.ts';

// The records as they were at an earlier moment, read from the history.

/** For each record that has changed since, by name, what it was. Undefined if it did not exist. */
export type Past = { [K in Kind]: Map<string, Records[K] | undefined> };

/** The revision that the transaction sees, a dot, and the time in microseconds. */
export async function readMoment(tx: Db): Promise<string> {
  const { rows } = await sql<{ moment: string }>`
    select coalesce(max(revision), 0) || '.' || (extract(epoch from now()) * 1000000)::bigint as moment
    from encapi_internal.changesets`.execute(tx);
  return rows[0]?.moment ?? '0.0';
}

export function partsOfMoment(moment: string): { revision: string; microseconds: string } {
  const [revision = '0', microseconds = '0'] = moment.split('.');
  return { revision, microseconds };
}

/** With `certnames`, it has no other nodes. */
export async function readPast(tx: Db, moment: string, certnames?: string[]): Promise<Past> {
  const { rows } = await sql<{ kind: string; name: string; before: never }>`
    select distinct on (c.kind, c.name) c.kind, c.name, c.before
    from encapi_internal.changes as c join encapi_internal.changesets as s on s.id = c.changeset
    where s.revision > ${partsOfMoment(moment).revision}
      and (c.kind in ('status', 'role', 'group') or c.kind = 'node' and ${certnames ? sql`c.name = any(${certnames})` : true})
    order by c.kind, c.name, s.revision, c.id`.execute(tx);
  const past = byKind(() => new Map());
  for (const { kind: inHistory, name, before } of rows) {
    const kind = KIND_NAMES.find((each) => KINDS[each].inHistory === inHistory) as Kind;
    past[kind].set(name, (before as Rows[Kind] | null) ? TABLES[kind].fromRow(before) : undefined);
  }
  return past;
}

export function rewound<Record>(now: Map<string, Record>, past: Map<string, Record | undefined>): Map<string, Record> {
  if (past.size === 0) return now;
  const records = new Map(now);
  for (const [name, record] of past) {
    if (record) records.set(name, record);
    else records.delete(name);
  }
  return records;
}
