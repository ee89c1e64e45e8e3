import { messageOf } from '../core/errors/message.ts';
import { type Problem, refusalText } from '../core/errors/problem.ts';
import type { ErrorBody } from '../core/schemas/parts.ts';
import { printable, shorten } from '../core/text/display.ts';

/** The server answered, and refused. A status of 404 always means that encapi has no such record. */
export class ApiError extends Error {
  readonly status: number;
  /** The code is empty if the answer was not encapi's, such as a proxy's page. */
  readonly code: string;
  readonly details: Problem[];

  constructor(status: number, body: string) {
    const { error, code = '', details = [] } = errorBody(body);
    super(`HTTP ${status}: ${printable(error)}`);
    this.status = status;
    this.code = code;
    this.details = details;
  }
}

/** For `catch`: turns encapi's 404 into undefined, and throws any other error again. */
export function undefinedIfNotFound(error: unknown): undefined {
  if (!(error instanceof ApiError && error.status === 404)) throw error;
}

/** Returns the text that a program prints for any failure. */
export function failureText(error: unknown): string {
  return error instanceof ApiError ? refusalText(error) : messageOf(error);
}

/** The Go encapi's errors have no code. */
const GO_NOT_FOUND = '{"error":"not found"}';

function errorBody(body: string): Partial<ErrorBody> & { error: string } {
  if (body.trim() === GO_NOT_FOUND) return { error: 'not found', code: 'not_found' };
  try {
    const parsed = JSON.parse(body);
    // A gateway's JSON may have a code too. encapi's always comes with a list of details.
    if (typeof parsed.error === 'string') return Array.isArray(parsed.details) ? parsed : { error: parsed.error };
  } catch {
    // The body is not JSON, so the start of its text serves as the message.
  }
  return { error: shorten(body.trim().replace(/\s+/g, ' '), 200) || 'no message' };
}
