import { createServer, type IncomingMessage, type RequestListener, type Server, type ServerResponse } from 'node:http';
import type { EncForm } from '../../core/classify/enc-document.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { digestOfBody } from '../replica/lookup-facts.ts';
import { BODIES_READ } from './bodies.ts';
import { isProbe, presentedCompiler, presentedToken } from './callers.ts';
import { type Https, presentedCertificate } from './https.ts';
import { needsToken } from './route-hooks.ts';
import { ENC_CONTENT_TYPE } from './routes/lookups.ts';
import type { Services } from './services.ts';

const PLAIN_LOOKUP =
  /^\/(?:api\/v1\/nodes\/([\w.-]+)\/enc(\?class_params=true)?|cblr\/svc\/op\/puppet\/hostname\/([\w.-]+))$/;

/** Longer than the minute for which load balancers keep an idle connection, so that they close it first. */
const IDLE_MS = 72_000;
const REQUEST_TIMEOUT_MS = 120_000;

/**
 * `end(document)` would add an empty chunk, and so take Node's slower way of writing several at once. That costs more than
 * finding the document. A pipelined request has no socket yet, and Node keeps its reply until it is its turn.
 */
function send(response: ServerResponse, document: string): void {
  const { socket } = response;
  socket?.cork();
  response
    .writeHead(200, ['content-type', ENC_CONTENT_TYPE, 'content-length', String(Buffer.byteLength(document))])
    .write(document);
  socket?.uncork();
  response.end();
}

/** `body` is that of a lookup which brings facts. */
function answeredAtOnce(
  { classifier, metrics }: Services,
  match: RegExpExecArray,
  response: ServerResponse,
  body?: Buffer,
): boolean {
  const startedAt = metrics.startLookup();
  const finalForm: EncForm = match[2] ? 'finalMap' : 'final';
  let document: string | undefined;
  try {
    document = classifier.immediateDocument(
      match[1] ?? match[3] ?? '',
      match[1] ? finalForm : 'wire',
      presentedCompiler(response.req),
      body && digestOfBody(body),
    );
  } catch {
    // The route fails in the same way, and has the means to report it.
  }
  if (document === undefined) return false;
  send(response, document);
  metrics.endLookup('found', startedAt);
  return true;
}

/**
 * The HTTP server. It answers the usual lookup itself: a known node that is current in memory, for a caller whom memory
 * shows to be allowed. Fastify's routing would cost more than that lookup. Whatever needs a decision goes on to the routes.
 */
export function serverWithFastLane(services: Services, routes: RequestListener, https: Https | undefined): Server {
  const open = !needsToken('lookup', services);
  const isAllowed = (request: IncomingMessage, access: 'lookup' | 'facts'): boolean =>
    services.authenticator.allowsLookupAtOnce(presentedToken(request), presentedCertificate(request), access);
  // A route may work in silence for longer than a connection may be idle. Node leaves a timeout to whoever listens for it.
  const route: RequestListener = (request, response) => {
    response.on('timeout', () => {});
    routes(request, response);
  };
  const listener: RequestListener = (request, response) => {
    const { method, url = '', headers } = request;
    // During a shutdown, Fastify tells the client to close the connection.
    const match = server.listening && !isProbe(request) ? PLAIN_LOOKUP.exec(url) : null;
    if (
      match &&
      method === 'GET' &&
      (open || isAllowed(request, 'lookup')) &&
      answeredAtOnce(services, match, response)
    )
      return;
    const bringsFacts = match?.[1] && method === 'POST' && Number(headers['content-length']) <= LIMITS.factBytes;
    if (!match || !bringsFacts || !isAllowed(request, 'facts')) return route(request, response);
    const chunks: Buffer[] = [];
    request.on('data', (chunk) => chunks.push(chunk));
    request.on('end', () => {
      const body = chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks);
      if (answeredAtOnce(services, match, response, body)) return;
      BODIES_READ.set(request, body);
      route(request, response);
    });
  };
  // `keepAliveTimeout` would make a timer after each request. `timeout` makes one for each connection.
  const options = { keepAliveTimeout: 0, requestTimeout: REQUEST_TIMEOUT_MS };
  const server = https ? https.createServer(options, listener) : createServer(options, listener);
  server.timeout = IDLE_MS;
  return server;
}
