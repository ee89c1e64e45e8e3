import { readFileSync } from 'node:fs';
import helmet from '@fastify/helmet';
import { notFound } from '../../core/errors/encapi-error.ts';
import type { App } from '../http/route-config.ts';
import { attachHooks } from '../http/route-hooks.ts';
import type { Services } from '../http/services.ts';
import { showError } from './error-pages.ts';
import { changesetPages } from './pages/changesets.ts';
import { definitionPages } from './pages/definitions.ts';
import { gatePages } from './pages/gates.ts';
import { hostPage } from './pages/host.ts';
import { listPages } from './pages/lists.ts';
import { nodesPage } from './pages/nodes.ts';
import { overviewPages } from './pages/overview.ts';
import { stackPages } from './pages/stacks.ts';
import { consoleFile } from './render.ts';
import { addSessionRoutes, dropInvalidToken, markSearch, viewerToken } from './session.ts';

const PAGES = [overviewPages, nodesPage, hostPage, definitionPages, stackPages, gatePages, changesetPages, listPages];
const ASSETS = { 'console.css': 'text/css', 'icon.svg': 'image/svg+xml' };
const POLICY = {
  defaultSrc: ["'none'"],
  styleSrc: ["'self'"],
  imgSrc: ["'self'"],
  formAction: ["'self'"],
  baseUri: ["'none'"],
  frameAncestors: ["'none'"],
};

export function isConsoleUrl(url: string): boolean {
  return /^\/ui(?:[/?]|$)/.test(url);
}

/** The read-only console at /ui. It has no script and loads nothing from other hosts. */
export async function addConsole(app: App, services: Services): Promise<void> {
  // Strict-Transport-Security is left to the proxy that terminates TLS.
  await app.register(helmet, {
    contentSecurityPolicy: { useDefaults: false, directives: POLICY },
    strictTransportSecurity: false,
    crossOriginOpenerPolicy: false,
    originAgentCluster: false,
  });
  app.setErrorHandler((error, request, reply) => showError(services, error, request, reply));
  app.addHook('onRoute', (route) => {
    attachHooks(route, services, viewerToken);
    route.schema = { ...route.schema, hide: true };
  });
  app.addHook('preHandler', async (request, reply) => {
    if (request.routeOptions.config.access === 'read') dropInvalidToken(reply);
    if ('name' in (request.query as object)) markSearch(reply);
  });

  const config = { access: 'public', inMemory: true } as const;
  for (const [name, type] of Object.entries(ASSETS)) {
    const content = readFileSync(consoleFile(`assets/${name}`));
    app.get(`/ui/${name}`, { config: { ...config, quiet: true } }, (_request, reply) =>
      reply.type(type).header('cache-control', 'max-age=300').send(content),
    );
  }
  app.get('/', { config }, (_request, reply) => reply.redirect('/ui'));
  // A path that ends in a slash reaches a page with an empty name, or the route below.
  app.addHook('onRequest', async ({ method, url }, reply) => {
    const trimmed = url.replace(/^(\/ui[^?]*?)(?<!\/)\/(?=\?|$)/, '$1');
    if (method === 'GET' && trimmed !== url) return reply.redirect(trimmed);
  });
  app.get('/ui/*', { config }, () => Promise.reject(notFound()));

  addSessionRoutes(app, services);
  for (const addPages of PAGES) addPages(app, services);
}
