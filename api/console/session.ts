import { parse as parseCookies, serialize as serializeCookie } from 'cookie';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { presentedToken } from '../http/callers.ts';
import type { App } from '../http/route-config.ts';
import type { Services } from '../http/services.ts';
import { render } from './render.ts';

// The console's cookies, and signing in and out. The session is the token itself, in a cookie.

const COOKIE = 'encapi_token';
const COOKIE_SCOPE = { path: '/ui', httpOnly: true, sameSite: 'lax' } as const;
const SESSION_SECONDS = 12 * 3600;

/** Only the console reads the cookie, so no other site can make a browser write with it. */
export function viewerToken(request: FastifyRequest): string | undefined {
  return presentedToken(request) ?? parseCookies(request.headers.cookie ?? '')[COOKIE];
}

/** The empty token signs out. */
export function setTokenCookie(reply: FastifyReply, token: string): FastifyReply {
  const attributes = { secure: reply.request.protocol === 'https', maxAge: token ? SESSION_SECONDS : 0 };
  return reply.header('set-cookie', serializeCookie(COOKIE, token, { ...COOKIE_SCOPE, ...attributes }));
}

/**
 * On Back, Chromium shows a page as it was left, so its form holds the filter that was sent and its list the one before.
 * It loads the page anew if a cookie has changed since, so each search changes one.
 */
export function markSearch(reply: FastifyReply): void {
  reply.header('set-cookie', serializeCookie('encapi_searched', String(Date.now()), { ...COOKIE_SCOPE, maxAge: 60 }));
}

export function dropInvalidToken(reply: FastifyReply): void {
  if (!reply.request.caller && viewerToken(reply.request)) setTokenCookie(reply, '');
}

/** Returns the URL if it lies in the console, and else the overview, so that no link can redirect to another site. */
export function safeReturnUrl(url: unknown): string {
  return typeof url === 'string' && /^\/ui(?:[/?][!-~]*)?$/.test(url) && !/^\/ui\/sign-/.test(url) ? url : '/ui';
}

function formOf(request: FastifyRequest): URLSearchParams {
  if (request.headers['sec-fetch-site'] === 'cross-site')
    throw new EncapiError('bad_request', 'this form must be sent from the console');
  return new URLSearchParams(String(request.body ?? ''));
}

export function addSessionRoutes(app: App, { authenticator }: Services): void {
  const config = { access: 'public', inMemory: true, rawBody: true } as const;
  app.get('/ui/sign-in', { config }, (request, reply) =>
    render(reply, 'sign-in', { title: 'Sign in', next: safeReturnUrl((request.query as { next?: unknown }).next) }),
  );
  app.post('/ui/sign-in', { config }, async (request, reply) => {
    const form = formOf(request);
    const token = form.get('token')?.trim() ?? '';
    await authenticator.authorize(token, request.ip, { access: 'history' });
    return setTokenCookie(reply, token).redirect(safeReturnUrl(form.get('next')), 303);
  });
  app.post('/ui/sign-out', { config }, (request, reply) =>
    setTokenCookie(reply, '').redirect(safeReturnUrl(formOf(request).get('next')), 303),
  );
}
