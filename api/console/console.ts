import { readFileSync } from 'node:fs';
import helmet from '@fastify/helmet';
import { parse as parseCookies, serialize as serializeCookie } from 'cookie';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { presentedToken } from '../http/callers.ts';
import { STATUS, toPublicError } from '../http/errors.ts';
import type { App } from '../http/route-config.ts';
import { attachHooks } from '../http/route-hooks.ts';
import type { Services } from '../http/services.ts';
import { addGroupPages } from './group-pages.ts';
import { addPages } from './pages.ts';
import { consoleFile, render } from './render.ts';

const COOKIE = 'encapi_token';
const SESSION_SECONDS = 12 * 3600;
const ASSETS = { 'console.css': 'text/css', 'icon.svg': 'image/svg+xml' };
const POLICY = {
  defaultSrc: ["'none'"],
  styleSrc: ["'self'"],
  imgSrc: ["'self'"],
  formAction: ["'self'"],
  baseUri: ["'none'"],
  frameAncestors: ["'none'"],
};

/** Only the console reads the cookie, so no other site can make a browser write with it. */
function viewerToken(request: FastifyRequest): string | undefined {
  return presentedToken(request) ?? parseCookies(request.headers.cookie ?? '')[COOKIE];
}

/** The empty token signs out. */
function keepToken(reply: FastifyReply, token: string): FastifyReply {
  const secure = reply.request.protocol === 'https';
  const attributes = {
    path: '/ui',
    httpOnly: true,
    sameSite: 'lax',
    secure,
    maxAge: token ? SESSION_SECONDS : 0,
  } as const;
  return reply.header('set-cookie', serializeCookie(COOKIE, token, attributes));
}

/** A place to return to after signing in: in the console, and nowhere else. */
function inConsole(url: unknown): string {
  return typeof url === 'string' && /^\/ui(?:[/?][!-~]*)?$/.test(url) && !/^\/ui\/sign-/.test(url) ? url : '/ui';
}

function formOf(request: FastifyRequest): URLSearchParams {
  if (request.headers['sec-fetch-site'] === 'cross-site')
    throw new EncapiError('bad_request', 'this form must be sent from the console');
  return new URLSearchParams(String(request.body ?? ''));
}

function showError(error: unknown, request: FastifyRequest, reply: FastifyReply): FastifyReply {
  const { code, message } = toPublicError(error, request);
  reply.code(STATUS[code]);
  if (!['unauthorized', 'forbidden', 'rate_limited'].includes(code)) {
    return render(reply, 'error', {
      title: code === 'not_found' ? 'Not found' : 'This page cannot be shown',
      message: code === 'not_found' ? 'encapi holds nothing by that name.' : message,
    });
  }
  const signingIn = request.method === 'POST';
  const next = inConsole(signingIn ? new URLSearchParams(String(request.body)).get('next') : request.url);
  return render(keepToken(reply, ''), 'sign-in', {
    title: 'Sign in',
    next,
    failure: signingIn || viewerToken(request) ? message : undefined,
  });
}

/** The read-only console at /ui. It has no script and loads nothing from other hosts. */
export async function addConsole(app: App, services: Services): Promise<void> {
  const { authenticator } = services;
  // Whether a host is https-only is for whoever terminates TLS to say.
  await app.register(helmet, {
    contentSecurityPolicy: { useDefaults: false, directives: POLICY },
    strictTransportSecurity: false,
    crossOriginOpenerPolicy: false,
    originAgentCluster: false,
  });
  app.setErrorHandler(showError);
  app.addHook('onRoute', (route) => {
    attachHooks(route, services, viewerToken);
    route.schema = { ...route.schema, hide: true };
  });
  // A page that anyone may read shows more to someone who is signed in.
  app.addHook('preHandler', async (request, reply) => {
    const token = viewerToken(request);
    if (!token || request.caller || request.routeOptions.config.access !== 'read') return;
    request.caller = await authenticator.recognize(token, request.ip);
    if (!request.caller) keepToken(reply, '');
  });

  const config = { access: 'public', inMemory: true, rawBody: true } as const;
  for (const [name, type] of Object.entries(ASSETS)) {
    const content = readFileSync(consoleFile(`assets/${name}`));
    app.get(`/ui/${name}`, { config: { ...config, quiet: true } }, (_request, reply) =>
      reply.type(type).header('cache-control', 'max-age=300').send(content),
    );
  }
  for (const url of ['/', '/ui/']) app.get(url, { config }, (_request, reply) => reply.redirect('/ui'));

  app.get('/ui/sign-in', { config }, (request, reply) =>
    render(reply, 'sign-in', { title: 'Sign in', next: inConsole((request.query as { next?: unknown }).next) }),
  );
  app.post('/ui/sign-in', { config }, async (request, reply) => {
    const form = formOf(request);
    const token = form.get('token')?.trim() ?? '';
    await authenticator.authorize(token, request.ip, { access: 'history' });
    return keepToken(reply, token).redirect(inConsole(form.get('next')), 303);
  });
  app.post('/ui/sign-out', { config }, (request, reply) =>
    keepToken(reply, '').redirect(inConsole(formOf(request).get('next')), 303),
  );

  addPages(app, services);
  addGroupPages(app, services);
}
