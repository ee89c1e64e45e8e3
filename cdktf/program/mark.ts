import { changeLines, hasChanges, planSummary } from '../../core/plan/plan-text.ts';
import type { Plan } from '../../core/schemas/stacks.ts';
import { asciiOnly, counted, shorten } from '../../core/text/display.ts';

/** The next plan shows this mark again as it is removed, and it has to fit into one variable. So it stays short. */
export const LISTED_CHANGES = 100;
const LISTED_LINES = 250;
const LINE_LENGTH = 200;
const DETAILED_CREATES = 10;

/**
 * A mark that names what differs. The nonce makes it differ from the mark in the state even when the
 * same drift happens twice.
 */
export function freshMark(plan: Plan, nonce: string): string {
  const brief = plan.counts.create > DETAILED_CREATES;
  const lines = plan.changes
    .flatMap((change) => changeLines(brief && change.action === 'create' ? { ...change, fields: [] } : change))
    .map(({ text }) => shorten(asciiOnly(text), LINE_LENGTH));
  const cut = lines.length > LISTED_LINES || plan.unlisted > 0;
  const total = counted(plan.changes.length + plan.unlisted, 'change');
  return [
    `${hasChanges(plan) ? planSummary(plan, 'planned') : `Stack ${plan.stack}: first commit.`} [${nonce}]`,
    ...lines.slice(0, LISTED_LINES),
    ...(cut ? [`... ${total} in all; encapi apply --dry-run lists every one`] : []),
  ].join('\n');
}
