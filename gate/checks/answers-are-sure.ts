import { addedVariables } from '../../core/gate/compare.ts';
import type { Difference } from '../../core/gate/difference.ts';
import { unproved } from '../../core/gate/unproved.ts';
import type { Host } from '../host.ts';

/** Two equal answers prove a host only if each is what Puppet gets, and encapi adds nothing to its own. */
export function answersAreSure({ today, next }: Host): Difference[] {
  if (next?.kind !== 'answer' || today?.kind === 'failure') return [];
  const addsVariables = today && addedVariables(today.answer, next.answer).length > 0;
  return [
    ...(today?.doubts ?? []),
    ...(next.doubts ?? []),
    ...(addsVariables ? [{ reason: 'addedVariables' as const }] : []),
  ].map(unproved);
}
