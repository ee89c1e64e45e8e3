import { EncapiError } from '../../../core/errors/encapi-error.ts';
import { type App, routesTagged, textReply } from '../route-config.ts';
import type { Services } from '../services.ts';

const route = routesTagged('health', { quiet: true, inMemory: true });
const TEXT = textReply('Text');

export function healthRoutes(app: App, { classifier, follower, metrics }: Services): void {
  app.get('/healthz', route('public', 'Liveness: the process runs', TEXT), async () => 'ok\n');

  app.get('/readyz', route('public', 'Readiness: known nodes get an answer', TEXT), async () => {
    // A snapshot must not make an upgrade go on while its migration waits.
    const reason = classifier.whyNotReady() ?? (follower.hasFollowed ? undefined : follower.otherVersion?.message);
    if (reason) throw new EncapiError('unavailable', reason);
    return 'ok\n';
  });

  app.get('/metrics', route('read', 'Prometheus metrics', TEXT), async (_, reply) =>
    reply.type(metrics.registry.contentType).send(await metrics.registry.metrics()),
  );
}
