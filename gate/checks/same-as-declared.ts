import { inFinalForm } from '../../core/classify/enc-answer.ts';
import { compareAnswers } from '../../core/gate/compare.ts';
import type { Difference } from '../../core/gate/difference.ts';
import type { Host } from '../host.ts';

/** encapi must answer what the inventory declares. */
export function sameAsDeclared({ served, declared, admittedBy }: Host): Difference[] {
  if (!served || !declared || admittedBy) return [];
  return compareAnswers(inFinalForm(declared), served, ['the inventory', 'encapi']);
}
