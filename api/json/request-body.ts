import { EncapiError, refusal } from '../../core/errors/encapi-error.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { messageOf } from '../../core/errors/message.ts';
import { shapeProblems } from '../../core/validate/shape.ts';
import { parseJsonUnrounded } from '../../core/values/numbers.ts';

// Parses a request body and checks its shape, for routes and for worker threads alike.

const utf8 = new TextDecoder('utf-8', { fatal: true });

export function parseBody(bytes: Uint8Array | undefined): unknown {
  try {
    return parseJsonUnrounded(utf8.decode(bytes));
  } catch (error) {
    throw new EncapiError('bad_request', `invalid JSON: ${messageOf(error)}`);
  }
}

/** For a larger body only the first problem is reported, because listing all could take more memory than the body. */
const FULLY_CHECKED_BYTES = 128 * 1024;

export function checkBody(schema: object, body: unknown, bytes = 0): void {
  const problems = shapeProblems(schema, body, bytes > FULLY_CHECKED_BYTES ? 'first' : 'all');
  if (problems.length === 0) return;
  throw new EncapiError('bad_request', `invalid JSON: ${refusal('bad_request', problems).message}`, problems);
}

/** Empties what is nested far past the limit, since no thread can hand that to another. The body is refused all the same. */
export function cutDeepValues<Body>(body: Body, room = 2 * LIMITS.nesting): Body {
  if (typeof body !== 'object' || body === null) return body;
  if (room === 0) return [] as Body;
  const entries = Array.isArray(body) ? body.entries() : Object.entries(body);
  for (const [key, item] of entries) {
    const cut = cutDeepValues(item, room - 1);
    if (cut !== item) Reflect.set(body, key, cut);
  }
  return body;
}

export function parseForm<Form>(schema: object, bytes: Uint8Array | undefined): Form {
  const form = Object.fromEntries(new URLSearchParams(new TextDecoder().decode(bytes)));
  const problems = shapeProblems(schema, form, 'first');
  if (problems.length > 0) throw refusal('bad_request', problems);
  return form as Form;
}
