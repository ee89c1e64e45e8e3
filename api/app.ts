import { createRequire } from 'node:module';
import swagger from '@fastify/swagger';
import swaggerUi from '@fastify/swagger-ui';
import { Ajv } from 'ajv';
import Fastify, { type FastifyBaseLogger, LogController } from 'fastify';
import { LIMITS } from '../core/errors/limits.ts';
import type { HEADERS } from '../core/schemas/headers.ts';
import { addConsole, isConsoleUrl } from './console/console.ts';
import { showError } from './console/error-pages.ts';
import { sendError, sendNoRoute } from './http/errors.ts';
import { serverWithFastLane } from './http/fast-lane.ts';
import type { Https } from './http/https.ts';
import type { App } from './http/route-config.ts';
import { attachHooks } from './http/route-hooks.ts';
import { definitionRoutes } from './http/routes/definitions.ts';
import { factRoutes } from './http/routes/facts.ts';
import { gateRoutes } from './http/routes/gate.ts';
import { groupRoutes } from './http/routes/groups.ts';
import { healthRoutes } from './http/routes/health.ts';
import { historyRoutes } from './http/routes/history.ts';
import { lookupRoutes } from './http/routes/lookups.ts';
import { nodeRoutes } from './http/routes/nodes.ts';
import { providerMirrorRoutes } from './http/routes/provider-mirror.ts';
import { resourceRoutes } from './http/routes/resources.ts';
import { retainedRoutes } from './http/routes/retained.ts';
import { signingRoutes } from './http/routes/signing.ts';
import { stackRoutes } from './http/routes/stacks.ts';
import { tofuRoutes } from './http/routes/tofu.ts';
import { tokenRoutes } from './http/routes/tokens.ts';
import type { ServerServices } from './services.ts';

const ROUTES = [
  lookupRoutes,
  factRoutes,
  nodeRoutes,
  definitionRoutes,
  stackRoutes,
  resourceRoutes,
  tofuRoutes,
  groupRoutes,
  historyRoutes,
  gateRoutes,
  retainedRoutes,
  tokenRoutes,
  signingRoutes,
  providerMirrorRoutes,
  healthRoutes,
];

const coercing = new Ajv({ coerceTypes: 'array' });

/** "Try it out" must not count as a node asking. The browser runs this function's text, so it can use no import. */
function markAsProbe<Request extends object>(request: Request): Request {
  const probe: typeof HEADERS.probe = 'encapi-probe';
  return Object.assign(request, { headers: { ...(request as { headers?: object }).headers, [probe]: '1' } });
}

/** Builds the HTTP application, without listening. */
export async function buildApp(services: ServerServices, log: FastifyBaseLogger, https?: Https): Promise<App> {
  const app: App = Fastify({
    loggerInstance: log,
    logController: new LogController({ disableRequestLogging: true }),
    // A child logger for each request would cost more than the lookup.
    childLoggerFactory: (logger) => logger,
    bodyLimit: LIMITS.bodyBytes,
    serverFactory: (routes) => serverWithFastLane(services, routes, https),
    trustProxy: services.settings.trustProxy,
    exposeHeadRoutes: false,
    // A compiler whose request is already here should get its answer.
    return503OnClosing: false,
    // Wide enough that a name past the limit gets its own message, not "no such route".
    routerOptions: { maxParamLength: 16_384 },
    frameworkErrors: (error, request, reply) =>
      isConsoleUrl(request.url) ? void showError(services, error, request, reply) : sendError(error, request, reply),
  }).withTypeProvider();
  app.decorateRequest('caller', undefined);
  app.setErrorHandler(sendError);
  app.setNotFoundHandler(sendNoRoute);

  // The Go encapi reads every body as JSON, whatever its Content-Type. bodies.ts parses and checks it.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser('*', { parseAs: 'buffer' }, (_request, body, done) => done(null, body));
  app.setValidatorCompiler(({ schema, httpPart }) => (httpPart === 'body' ? () => true : coercing.compile(schema)));
  app.setSerializerCompiler(() => (data) => `${JSON.stringify(data)}\n`);

  const { version, description } = createRequire(import.meta.url)('#package');
  await app.register(swagger, {
    openapi: {
      openapi: '3.1.0',
      info: { title: 'encapi', version, description },
      components: { securitySchemes: { token: { type: 'http', scheme: 'bearer' } } },
    },
  });
  await app.register(swaggerUi, {
    routePrefix: '/docs',
    theme: { title: 'encapi API' },
    uiConfig: { requestInterceptor: markAsProbe },
  });
  await app.register(async (scope: App) => {
    scope.addHook('onRoute', (route) => attachHooks(route, services));
    for (const routes of ROUTES) routes(scope, services);
  });
  await app.register((scope: App) => addConsole(scope, services));
  return app;
}
