import { Type } from 'typebox';
import { EncapiError } from '../../../core/errors/encapi-error.ts';
import type { App } from '../route-config.ts';
import type { Services } from '../services.ts';

const config = { access: 'public', quiet: true, inMemory: true } as const;
const schema = {
  tags: ['health'],
  response: { 200: { description: 'Text', content: { 'text/plain': { schema: Type.String() } } } },
};

export function healthRoutes(app: App, { classifier, metrics }: Services): void {
  app.get('/healthz', { config, schema: { ...schema, summary: 'Liveness: the process runs' } }, async () => 'ok\n');

  app.get('/readyz', { config, schema: { ...schema, summary: 'Readiness: known nodes get an answer' } }, async () => {
    const unreadiness = classifier.whyNotReady();
    if (unreadiness) throw new EncapiError('unavailable', unreadiness);
    return 'ok\n';
  });

  app.get(
    '/metrics',
    { config: { ...config, access: 'read' }, schema: { ...schema, summary: 'Prometheus metrics' } },
    async (_request, reply) => reply.type(metrics.registry.contentType).send(await metrics.registry.metrics()),
  );
}
