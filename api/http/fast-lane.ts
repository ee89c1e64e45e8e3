import { createServer, type IncomingMessage, type RequestListener, type Server, type ServerResponse } from 'node:http';
import type { EncForm } from '../../core/classify/enc-document.ts';
import { isProbe, presentedToken } from './callers.ts';
import { type Https, presentedCertificate } from './https.ts';
import { needsToken } from './route-hooks.ts';
import { ENC_CONTENT_TYPE } from './routes/lookups.ts';
import type { Services } from './services.ts';

const PLAIN_LOOKUP =
  /^\/(?:api\/v1\/nodes\/([\w.-]+)\/enc(\?class_params=true)?|cblr\/svc\/op\/puppet\/hostname\/([\w.-]+))$/;

/** Longer than the minute for which load balancers keep an idle connection, so that they close it first. */
const KEEP_ALIVE_MS = 72_000;
const REQUEST_TIMEOUT_MS = 120_000;

function answeredAtOnce(
  { authenticator, classifier, metrics }: Services,
  open: boolean,
  request: IncomingMessage,
  response: ServerResponse,
): boolean {
  const match = request.method === 'GET' && PLAIN_LOOKUP.exec(request.url ?? '');
  if (!match || isProbe(request)) return false;
  if (!open && !authenticator.allowsLookupAtOnce(presentedToken(request), presentedCertificate(request))) return false;
  const startedAt = metrics.startLookup();
  const finalForm: EncForm = match[2] ? 'finalMap' : 'final';
  const document = classifier.immediateDocument(match[1] ?? match[3] ?? '', match[1] ? finalForm : 'wire');
  if (document === undefined) return false;
  response
    .writeHead(200, ['content-type', ENC_CONTENT_TYPE, 'content-length', String(Buffer.byteLength(document))])
    .end(document);
  metrics.endLookup('found', startedAt);
  return true;
}

/**
 * The HTTP server. It answers the usual lookup itself: a known node that is current in memory, for a caller whom memory
 * shows to be allowed. Fastify's routing would cost more than that lookup. Whatever needs a decision goes on to the routes.
 */
export function serverWithFastLane(services: Services, routes: RequestListener, https: Https | undefined): Server {
  const open = !needsToken('lookup', services);
  const listener: RequestListener = (request, response) => {
    try {
      // During a shutdown, Fastify tells the client to close the connection.
      if (server.listening && answeredAtOnce(services, open, request, response)) return;
    } catch {
      // The route fails in the same way, and has the means to report it.
    }
    routes(request, response);
  };
  const options = { keepAliveTimeout: KEEP_ALIVE_MS, requestTimeout: REQUEST_TIMEOUT_MS };
  const server = https ? https.createServer(options, listener) : createServer(options, listener);
  return server;
}
