import type { GateReport, GateResult } from '../../core/schemas/gate.ts';
import type { Db } from './tables.ts';

/** Without the actor, which only the audit schema shows. */
const SHOWN = ['id', 'at', 'report'] as const;

export function storeGateResult(db: Db, actor: string, report: GateReport): Promise<GateResult> {
  return db
    .insertInto('encapi_internal.gate_results')
    .values({ actor, report })
    .returning(SHOWN)
    .executeTakeFirstOrThrow();
}

export function latestGateResult(db: Db): Promise<GateResult | undefined> {
  return db.selectFrom('encapi_internal.gate_results').select(SHOWN).orderBy('id', 'desc').limit(1).executeTakeFirst();
}
