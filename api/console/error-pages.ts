import type { FastifyError, FastifyReply, FastifyRequest } from 'fastify';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { messageOf } from '../../core/errors/message.ts';
import { STATUS, toPublicError } from '../http/errors.ts';
import type { Services } from '../http/services.ts';
import { render } from './render.ts';
import { safeReturnUrl, setTokenCookie, viewerToken } from './session.ts';

function showSignIn(reply: FastifyReply, { code, message }: EncapiError): FastifyReply {
  const { request } = reply;
  const signingIn = request.method === 'POST';
  // Other clients at the same address can use up the rate limit, so reaching it does not sign this viewer out.
  return render(code === 'rate_limited' ? reply : setTokenCookie(reply, ''), 'sign-in', {
    title: 'Sign in',
    next: safeReturnUrl(signingIn ? new URLSearchParams(String(request.body)).get('next') : request.url),
    failure: signingIn || viewerToken(request) ? message : undefined,
  });
}

/** The page says whether this replica still answers lookups during the outage. */
async function showOutage(
  reply: FastifyReply,
  { follower, classifier, settings }: Services,
  message: string,
): Promise<FastifyReply> {
  const [someNode] = follower.records.nodes.keys();
  const resolverFailure = someNode && (await classifier.resolve(someNode)?.then(() => undefined, messageOf));
  return render(reply, 'outage', {
    title: 'This page cannot be shown now',
    message,
    retry: safeReturnUrl(reply.request.url),
    whyNotServed: classifier.whyNotReady() ?? resolverFailure,
    nodes: follower.records.nodes.size,
    confirmedAt: follower.staleness() === undefined ? undefined : new Date(follower.confirmedAt).toISOString(),
    servedUntil: new Date(follower.confirmedAt + settings.maxStaleMs).toISOString(),
  });
}

/** Describes an error that the URL itself caused. Returns undefined for any other error. */
function describeUrlError(
  error: unknown,
  { code }: EncapiError,
): [status: number, title: string, text: string] | undefined {
  const { validation, validationContext } = error as FastifyError;
  if (code === 'not_found' || validationContext === 'params')
    return [404, 'Not found', 'There is nothing at this address.'];
  if (validation) {
    const field = validation[0]?.instancePath.split('/')[1];
    return [400, 'This link is damaged', `The value that it gives for "${field}" cannot be used.`];
  }
  if (code === 'bad_request' && !(error instanceof EncapiError)) {
    return [400, 'This link is damaged', 'It has characters that no name can have.'];
  }
  return undefined;
}

/** Every error under /ui is a page, on which the viewer stays signed in. */
export async function showError(
  services: Services,
  error: unknown,
  request: FastifyRequest,
  reply: FastifyReply,
): Promise<FastifyReply> {
  const failure = toPublicError(error, request);
  const { code, message } = failure;
  reply.code(STATUS[code]);
  if (['unauthorized', 'forbidden', 'rate_limited'].includes(code)) return showSignIn(reply, failure);
  request.caller ??= await services.authenticator.recognize(viewerToken(request), request.ip).catch(() => undefined);
  if (code === 'unavailable') return showOutage(reply, services, message);
  const [status, title, text] = describeUrlError(error, failure) ?? [
    STATUS[code],
    'This page cannot be shown',
    message,
  ];
  return render(reply.code(status), 'error', { title, text, isAboutQuery: status === 400 });
}
