import { type RawBuilder, sql } from 'kysely';
import { GATE_ANNOUNCEMENT_SECONDS } from '../../core/schemas/gate.ts';
import type { Db } from './tables.ts';

// For how long something has gone on without a break, as all replicas together have seen it.

/** For each period, the silence that ends it. */
export const BREAK_SECONDS = {
  /** Some replica has ENCAPI_FALLBACK_URL set. */
  fallback: 15,
  /** A gate has Puppet Servers compile. */
  gate: 3 * GATE_ANNOUNCEMENT_SECONDS,
  /** Such a gate has a full token. */
  full_gate: 3 * GATE_ANNOUNCEMENT_SECONDS,
};
export type PeriodName = keyof typeof BREAK_SECONDS;

export interface Period {
  since: string;
  until: string;
  hasEnded: boolean;
}

/** Records that it goes on now. After a break, a new period begins. */
export async function extendPeriod(db: Db, name: PeriodName): Promise<void> {
  await sql`insert into encapi_internal.periods as p values (${name}, now(), now())
    on conflict (name) do update set until = now(),
      since = case when p.until < now() - make_interval(secs => ${BREAK_SECONDS[name]}) then now() else p.since end`.execute(
    db,
  );
}

/** Whether the moment is in the latest period, or so soon after it that the period may still go on. */
export function isWithin(name: PeriodName, moment: RawBuilder<unknown>): RawBuilder<boolean> {
  return sql`exists (select from encapi_internal.periods
    where name = ${name} and ${moment} between since and until + make_interval(secs => ${BREAK_SECONDS[name]}))`;
}

export async function latestPeriod(db: Db, name: PeriodName): Promise<Period | undefined> {
  const { rows } = await sql<Period>`
    select since, until, until < now() - make_interval(secs => ${BREAK_SECONDS[name]}) as "hasEnded"
    from encapi_internal.periods where name = ${name}`.execute(db);
  return rows[0];
}
