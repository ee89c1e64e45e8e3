import { notFound, refusal } from '../../core/errors/encapi-error.ts';
import { reportWithoutSecrets } from '../../core/gate/shown-causes.ts';
import { GateReport, type GateResult } from '../../core/schemas/gate.ts';
import { checkBody, parseBody } from '../json/request-body.ts';
import { readHead } from '../store/feed.ts';
import { latestGateResult, storeGateResult } from '../store/gate-runs.ts';
import type { Db } from '../store/tables.ts';
import type { Reader } from './reader.ts';

export interface GateSubmission {
  body: Uint8Array | undefined;
  actor: string;
  /** The digest of the server's resolver. */
  resolver: string | undefined;
}

export async function submitGateResult(db: Db, { body, actor, resolver }: GateSubmission): Promise<GateResult> {
  const report = parseBody(body) as GateReport;
  checkBody(GateReport, report, body?.length);
  const { revision = 0 } = report;
  // No later change would make such a result outdated.
  if (revision > (await readHead(db)).revision) {
    throw refusal('conflict', [{ path: ['revision'], message: `${revision} does not exist yet; run the gate again` }]);
  }
  return storeGateResult(db, actor, { ...report, resolver });
}

export async function readLatestGateResult(db: Db, { readsAll }: Reader): Promise<GateResult> {
  const result = await latestGateResult(db);
  if (!result) throw notFound();
  return readsAll ? result : { ...result, report: reportWithoutSecrets(result.report) };
}
