import { refusal } from '../../core/errors/encapi-error.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { Problems } from '../../core/errors/problem.ts';
import type { Node } from '../../core/model/records.ts';
import { strandingRefusal } from '../../core/model/stranding.ts';
import { checkNewCertnames, createdCertnames } from '../../core/plan/new-certnames.ts';
import type { Step } from '../../core/plan/steps.ts';
import type { Db } from '../store/tables.ts';
import { storedTwins } from '../store/twins.ts';

/** Refuses steps that are valid by themselves, and conflict with what is stored. Every write of nodes calls it. */
export async function refuseNodeConflicts(tx: Db, steps: Step<Node>[]): Promise<void> {
  const problems = new Problems(LIMITS.listedProblems);
  checkNewCertnames(steps, await storedTwins(tx, createdCertnames(steps)), problems);
  for (const { before, after } of steps) {
    if (before && after) problems.error(['nodes', after.certname, 'environment'], strandingRefusal(before, after));
  }
  if (problems.errorCount > 0) throw refusal('conflict', problems.errors, problems.errorCount);
}
