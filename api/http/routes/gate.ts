import { LIMITS } from '../../../core/errors/limits.ts';
import { GateReport, GateResult } from '../../../core/schemas/gate.ts';
import { NoContent } from '../../../core/schemas/parts.ts';
import { resolverDigest } from '../../replica/resolver.ts';
import { BREAK_SECONDS, extendPeriod } from '../../store/periods.ts';
import { authorOf, callerKey } from '../callers.ts';
import { sendRead } from '../job-replies.ts';
import { sendSpool, takingDesiredSets } from '../large-bodies.ts';
import { type App, routesTagged } from '../route-config.ts';
import type { Services } from '../services.ts';

const route = routesTagged('gate');

export function gateRoutes(app: App, { db, jobs, settings }: Services): void {
  const report = { body: GateReport, rawBody: true, ...takingDesiredSets(LIMITS.gateResultBytes) };
  app.post(
    '/api/v1/gate-results',
    route('report', 'Store the result of a gate', GateResult, report),
    async (request, reply) => {
      const body = request.body as unknown as Buffer | undefined;
      const input = { body, actor: authorOf(request).actor, resolver: resolverDigest(settings.distroApiUrl) };
      // It changes no record, so it needs neither the write lock nor a place among the writes.
      return sendSpool(reply, await jobs.plan(callerKey(request), 'storeGateResult', input));
    },
  );

  app.post(
    '/api/v1/gate-runs',
    route('full', 'Say that Puppet Servers are compiling for a gate', NoContent, {
      description: `For the next ${BREAK_SECONDS.gate} seconds, the lookups of nodes are not recorded as their runs.`,
    }),
    async (_, reply) => {
      await extendPeriod(db, 'gate');
      return reply.code(204).send(null);
    },
  );

  app.get('/api/v1/gate-results/latest', route('read', 'Get the latest result', GateResult), (_, reply) =>
    sendRead(reply, jobs, 'latestGateResult', {}),
  );
}
