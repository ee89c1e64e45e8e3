import { brokenToday } from '../../core/gate/compare.ts';
import { type Difference, WHOLE_HOST } from '../../core/gate/difference.ts';
import type { Host } from '../host.ts';

export function failsToday(title: string, reason: string): Difference {
  return { subject: WHOLE_HOST, cause: `${title} fails`, detail: reason, brokenToday: true };
}

/** Puppet must accept what the old classifier answers. If not, the host has to be mended, waived or excluded. */
export function compilesToday({ today, listedBy }: Host): Difference[] {
  if (today?.kind === 'answer') return brokenToday(today.answer, today.title);
  // If only encapi has the host, `sameAsToday` reports it as gone from the source.
  if (!today || listedBy.length === 0) return [];
  return [failsToday(today.title, today.reason)];
}
