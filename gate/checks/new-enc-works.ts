import { hasClassParameters } from '../../core/classify/classification.ts';
import { withoutClassParameters } from '../../core/classify/enc-answer.ts';
import { compareAnswers } from '../../core/gate/compare.ts';
import { type Difference, WHOLE_HOST } from '../../core/gate/difference.ts';
import type { Host } from '../host.ts';
import type { Check } from './check.ts';

function differences({ next, served, today }: Host): Difference[] {
  if (!next || !served) return [];
  if (next.kind === 'failure') return [{ subject: WHOLE_HOST, cause: `${next.title} fails`, detail: next.reason }];
  if (today) return [];
  const expected = hasClassParameters(next.answer) ? served : withoutClassParameters(served);
  return compareAnswers(expected, next.answer, ['encapi', next.title]);
}

/** The new ENC must answer for every seeded host. Without an old classifier to compare with, it must repeat encapi. */
export function newEncWorks(): Check {
  return { differences };
}
