import { afterReport, NO_REPORTS } from '../../core/plan/marks.ts';
import { lastApplies, storeReports } from '../store/last-applies.ts';
import type { Db } from '../store/tables.ts';

/** Takes the mark of the commit that a state is about to replace or destroy. Returns a line for tofu's log. */
export async function reportForTofu(tx: Db, stack: string, mark: string): Promise<string> {
  const last = (await lastApplies(tx, { stacks: [stack] })).get(stack);
  const reports = afterReport(last ?? NO_REPORTS, mark, last?.mark);
  await storeReports(tx, stack, reports);
  return `Stack ${stack}: ${reports.report === 'outdated' ? 'another state has applied it since this one did' : 'checked'}.`;
}
