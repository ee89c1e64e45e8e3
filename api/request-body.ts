import { EncapiError, messageOf, refusal } from '../core/faults.ts';
import { parseJsonUnrounded } from '../core/numbers.ts';
import { shapeFaults } from '../core/shape.ts';

const utf8 = new TextDecoder('utf-8', { fatal: true });

export function parseBody(bytes: Uint8Array | undefined): unknown {
  try {
    return parseJsonUnrounded(utf8.decode(bytes));
  } catch (error) {
    throw new EncapiError('bad_request', `invalid JSON: ${messageOf(error)}`);
  }
}

export function checkBody(schema: object, body: unknown): void {
  const faults = shapeFaults(schema, body);
  if (faults.length === 0) return;
  throw new EncapiError('bad_request', `invalid JSON: ${refusal('bad_request', faults).message}`, faults);
}
