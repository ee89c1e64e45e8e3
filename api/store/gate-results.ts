import type { GateReport, GateResult } from '../../core/schemas/gate.ts';
import type { Db } from './tables.ts';

export function storeGateResult(db: Db, actor: string, report: GateReport): Promise<GateResult> {
  return db
    .insertInto('encapi_internal.gate_results')
    .values({ actor, report })
    .returningAll()
    .executeTakeFirstOrThrow();
}

export function latestGateResult(db: Db): Promise<GateResult | undefined> {
  return db.selectFrom('encapi_internal.gate_results').selectAll().orderBy('id', 'desc').limit(1).executeTakeFirst();
}
