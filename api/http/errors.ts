import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import { EncapiError, type ErrorCode } from '../../core/errors/encapi-error.ts';
import { messageOf } from '../../core/errors/message.ts';
import { refusalText } from '../../core/errors/problem.ts';
import type { ErrorBody } from '../../core/schemas/parts.ts';
import { RATE_WINDOW_SECONDS } from '../access/rate-limit.ts';
import { databaseFailure } from '../store/failures.ts';

export const STATUS: Record<ErrorCode, number> = {
  bad_request: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  no_such_route: 404,
  conflict: 409,
  facts_unknown: 409,
  facts_needed: 428,
  in_use: 409,
  owned_by_other_stack: 409,
  held_by_other_state: 409,
  stale_plan: 409,
  mass_change: 409,
  too_large: 413,
  invalid: 422,
  unknown_reference: 422,
  rate_limited: 429,
  internal: 500,
  resolver_failed: 502,
  writes_disabled: 503,
  unavailable: 503,
};

/** What a client may be told about any error. The rest goes to the log. */
export function toPublicError(error: unknown, request: FastifyRequest): EncapiError {
  if (error instanceof EncapiError) return error;
  const { statusCode = 500, message } = error as FastifyError;
  if (statusCode === 413) {
    const limit = `the body is larger than ${request.routeOptions.bodyLimit} bytes, the limit of this route`;
    return new EncapiError('too_large', limit);
  }
  if (statusCode < 500) return new EncapiError('bad_request', message);
  const known = databaseFailure(error);
  if (known) return known;
  request.log.error({ err: error }, 'unexpected error');
  return new EncapiError('internal', 'internal error; see the server log');
}

export function sendError(error: unknown, request: FastifyRequest, reply: FastifyReply): void {
  const { code, message, details, cause } = toPublicError(error, request);
  if (cause && !request.routeOptions.config?.quiet) request.log.warn({ reason: messageOf(cause) }, message);
  if (code === 'rate_limited') reply.header('retry-after', RATE_WINDOW_SECONDS);
  if (code === 'unauthorized') reply.header('www-authenticate', 'Bearer');
  if (request.routeOptions.config?.textErrors && request.headers.accept === 'text/plain') {
    reply
      .code(STATUS[code])
      .type('text/plain')
      .send(`encapi: ${refusalText({ message, details })}\n`);
    return;
  }
  const body: ErrorBody = { error: message, code, details };
  reply
    .code(STATUS[code])
    .type('application/json')
    .send(`${JSON.stringify(body)}\n`);
}

export function sendNoRoute(request: FastifyRequest, reply: FastifyReply): void {
  const url = request.url.replace(/\?.*/, '');
  const allowed = (['GET', 'PUT', 'POST', 'DELETE'] as const).filter((method) =>
    request.server.findRoute({ method, url }),
  );
  if (allowed.length > 0) reply.code(405).header('allow', allowed.join(', ')).send();
  else sendError(new EncapiError('no_such_route', 'no such route; /docs lists them'), request, reply);
}
