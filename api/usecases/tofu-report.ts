import { afterReport } from '../../core/plan/marks.ts';
import { lastApplies, storeReport } from '../store/last-applies.ts';
import type { Db } from '../store/tables.ts';

/** Takes the mark of the commit that a state is about to replace or destroy. Returns a line for tofu's log. */
export async function reportForTofu(tx: Db, stack: string, mark: string): Promise<string> {
  const last = (await lastApplies(tx, { stacks: [stack] })).get(stack);
  const report = last ? afterReport(last.report, mark, last.mark) : null;
  await storeReport(tx, stack, report);
  return `Stack ${stack}: ${report === 'outdated' ? 'another state has applied it since this one did' : 'checked'}.`;
}
