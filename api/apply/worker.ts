import { workerData } from 'piscina';
import { EncapiError, type ErrorCode, type Fault, messageOf } from '../../core/faults.ts';
import { isJsonObject } from '../../core/json.ts';
import { LIMITS } from '../../core/limits.ts';
import { StackRequest } from '../../core/schemas/stacks.ts';
import { checkBody, parseBody } from '../request-body.ts';
import { connect } from '../store/connection.ts';
import { databaseFailure } from '../store/failures.ts';
import { WRITER_SILENCE_MS } from '../store/transactions.ts';
import { reconcileStack, type StackOrder } from './reconciler.ts';

export interface Task {
  order: StackOrder;
  body: Uint8Array | undefined;
}

/** Plain data, because an error loses its class between threads. */
export type Outcome =
  | { kind: 'done'; json: string }
  | { kind: 'refused'; code: ErrorCode; message: string; details: Fault[]; cause?: string };

const { url, connections } = workerData as { url: string; connections: number };
const db = connect(url, { size: connections, silenceMs: WRITER_SILENCE_MS });

/** Before the shape is checked, which would list a fault for each of millions of entries. */
function refuseTooManyNodes(request: unknown): void {
  const count = isJsonObject(request) && Array.isArray(request.nodes) ? request.nodes.length : 0;
  if (count > LIMITS.stackNodes) {
    throw new EncapiError('too_large', `the stack has ${count} nodes; the limit is ${LIMITS.stackNodes}, so split it`);
  }
}

export default async function run({ order, body }: Task): Promise<Outcome> {
  try {
    const request = parseBody(body);
    refuseTooManyNodes(request);
    checkBody(StackRequest, request);
    return { kind: 'done', json: `${JSON.stringify(await reconcileStack(db, order, request as StackRequest))}\n` };
  } catch (error) {
    const known = error instanceof EncapiError ? error : databaseFailure(error);
    if (!known) throw error;
    const { code, message, details, cause } = known;
    return { kind: 'refused', code, message, details, cause: cause ? messageOf(cause) : undefined };
  }
}
