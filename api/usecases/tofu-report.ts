import { afterConfirmation, afterReport, NO_REPORTS } from '../../core/plan/marks.ts';
import type { TofuReport } from '../../core/schemas/tofu.ts';
import { lastApplies, storeReports } from '../store/last-applies.ts';
import type { Db } from '../store/tables.ts';

/** Takes the mark of a commit that a state has just made, or is about to replace or destroy. Returns a line for tofu's log. */
export async function reportForTofu(tx: Db, stack: string, { mark, is_new }: TofuReport): Promise<string> {
  const confirms = is_new === 'true';
  const last = (await lastApplies(tx, { stacks: [stack] })).get(stack);
  const reports = (confirms ? afterConfirmation : afterReport)(last ?? NO_REPORTS, mark, last?.mark);
  await storeReports(tx, stack, reports, confirms);
  return `Stack ${stack}: ${reports.report === 'outdated' ? 'another state has applied it since this one did' : 'checked'}.`;
}
