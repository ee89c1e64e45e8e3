import type { FastifyReply, FastifyRequest, RouteOptions } from 'fastify';
import { ErrorBody } from '../../core/schemas/parts.ts';
import { type Access, isOpen, WHO_MAY } from '../access/permissions.ts';
import { readBody } from './bodies.ts';
import { presentedToken } from './callers.ts';
import { presentedCertificate } from './https.ts';
import type { Services } from './services.ts';
import './route-config.ts';

export function needsToken(access: Access, { settings }: Services): boolean {
  return isOpen(access) ? settings.requireReadToken : access !== 'public';
}

async function logRequest(request: FastifyRequest, reply: FastifyReply): Promise<void> {
  const { method, ip, caller } = request;
  const path = request.url.replace(/\?.*/, '');
  const ms = Math.round(reply.elapsedTime);
  request.log.info({ method, path, status: reply.statusCode, ms, ip, actor: caller?.actor }, 'request');
}

/**
 * Gives each route the hooks that its config calls for, and no others: an open lookup runs none.
 * The access check is attached here so that no route can leave it out.
 */
export function attachHooks(
  route: RouteOptions,
  services: Services,
  tokenOf: (request: FastifyRequest) => string | undefined = presentedToken,
): void {
  const { access, quiet, rawBody, inMemory } = route.config ?? {};
  if (!access) throw new Error(`${route.method} ${route.url} does not say who may call it`);
  const checks: ((request: FastifyRequest) => Promise<void>)[] = [];
  // First, so that no token is judged by what a replica knew before an outage. If the database is still away,
  // the request also gets its 503 now, not after a timeout.
  if (!inMemory)
    checks.push(async () => (services.follower.staleness() === undefined ? undefined : services.follower.confirm()));
  if (needsToken(access, services)) {
    checks.push(async (request) => {
      const { stack } = request.params as { stack?: string };
      // Named tokens are loaded with the other records, so they cannot be checked before the first load.
      if (!services.follower.loaded) await services.follower.confirm();
      request.caller = await services.authenticator.authorize(tokenOf(request), request.ip, {
        access,
        stack,
        inMemory,
        certificate: presentedCertificate(request.raw),
      });
    });
  } else if (isOpen(access) && !quiet) {
    // Anyone may call it, and a token shows more. A wrong one counts as none.
    checks.push(async (request) => {
      request.caller = await services.authenticator.recognize(tokenOf(request), request.ip).catch((error) => {
        if (error?.code !== 'rate_limited') throw error;
        return undefined;
      });
    });
  }
  if (checks.length > 0) route.onRequest = checks;
  if (route.schema?.body && !rawBody) route.preValidation = readBody;
  if (!quiet) route.onResponse = logRequest;
  route.schema = {
    ...route.schema,
    description: [route.schema?.description, `Who may call it: ${WHO_MAY[access]}.`].filter(Boolean).join('\n\n'),
    security: access === 'public' ? [] : [{ token: [] }, ...(isOpen(access) ? [{}] : [])],
    response: { ...(route.schema?.response as object), default: ErrorBody },
    'x-access': access,
  } as RouteOptions['schema'];
}
