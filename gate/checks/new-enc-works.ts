import { compareAnswers } from '../../core/gate/compare.ts';
import { type Difference, WHOLE_HOST } from '../../core/gate/difference.ts';
import type { Host } from '../host.ts';

/** The new ENC must answer for every seeded host. Without an old classifier to compare with, it must repeat encapi. */
export function newEncWorks({ next, served, sentByDefault, today }: Host): Difference[] {
  if (!next || !served || !sentByDefault) return [];
  if (next.kind === 'failure') return [{ subject: WHOLE_HOST, cause: `${next.title} fails`, detail: next.reason }];
  if (today) return [];
  // The compilers may or may not ask for all class parameters.
  const [ofAll, ofDefault] = [served, sentByDefault].map((its) =>
    compareAnswers(its, next.answer, ['encapi', next.title]),
  );
  return (ofAll && ofDefault && ofAll.length < ofDefault.length ? ofAll : ofDefault) ?? [];
}
