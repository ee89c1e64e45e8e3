import { quote } from '../text/display.ts';
import { LIMITS } from './limits.ts';
import { formatProblem, type Problem } from './problem.ts';

export type ErrorCode =
  | 'bad_request'
  | 'unauthorized'
  | 'forbidden'
  | 'not_found'
  | 'no_such_route'
  | 'conflict'
  | 'facts_unknown'
  | 'facts_needed'
  | 'in_use'
  | 'owned_by_other_stack'
  | 'held_by_other_state'
  | 'stale_plan'
  | 'mass_change'
  | 'too_large'
  | 'invalid'
  | 'unknown_reference'
  | 'rate_limited'
  | 'internal'
  | 'resolver_failed'
  | 'writes_disabled'
  | 'unavailable';

/** A failure whose message is meant for the user. */
export class EncapiError extends Error {
  readonly code: ErrorCode;
  readonly details: Problem[];

  constructor(code: ErrorCode, message: string, details: Problem[] = [], options?: ErrorOptions) {
    super(message, options);
    this.code = code;
    this.details = details.slice(0, LIMITS.listedProblems);
  }
}

export function notFound(details: Problem[] = []): EncapiError {
  return new EncapiError('not_found', 'not found', details);
}

export function noSuchStack(name: string): EncapiError {
  return notFound([
    { path: [], message: `there is no stack ${quote(name)}; encapi stack list shows those that exist` },
  ]);
}

/** Go clients print only the `error` text, so it has to carry the first problem itself. */
export function refusal(code: ErrorCode, problems: Problem[], count = problems.length): EncapiError {
  const [first] = problems;
  const more = count > 1 ? ` (and ${count - 1} more)` : '';
  return new EncapiError(code, `${first ? formatProblem(first) : code}${more}`, problems);
}
