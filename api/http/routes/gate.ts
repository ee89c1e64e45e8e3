import { LIMITS } from '../../../core/errors/limits.ts';
import { CompilerLookups, GateReport, GateResult } from '../../../core/schemas/gate.ts';
import { NoContent } from '../../../core/schemas/parts.ts';
import { permits } from '../../access/permissions.ts';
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
    route('read', 'Say that Puppet Servers are compiling for a gate', NoContent, {
      description: `For the next ${BREAK_SECONDS.gate} seconds, no lookup counts as a compiler's. With a full token, the lookups of nodes are not recorded at all.`,
    }),
    async ({ caller }, reply) => {
      await extendPeriod(db, 'gate');
      if (caller && permits(caller, 'full')) await extendPeriod(db, 'full_gate');
      return reply.code(204).send(null);
    },
  );

  app.get(
    '/api/v1/compiler-lookups',
    route('read', 'List the hosts that compilers have asked for in the last two days', CompilerLookups),
    (_, reply) => sendRead(reply, jobs, 'compilerLookups', {}),
  );

  app.get('/api/v1/gate-results/latest', route('read', 'Get the latest result', GateResult), (_, reply) =>
    sendRead(reply, jobs, 'latestGateResult', {}),
  );
}
