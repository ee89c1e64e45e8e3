import { notFound } from '../../../core/errors/encapi-error.ts';
import { LIMITS } from '../../../core/errors/limits.ts';
import { GateReport, GateResult } from '../../../core/schemas/gate.ts';
import { resolverDigest } from '../../replica/resolver.ts';
import { latestGateResult, storeGateResult } from '../../store/gate-results.ts';
import { authorOf } from '../callers.ts';
import { meterDesiredSets } from '../large-bodies.ts';
import type { App } from '../route-config.ts';
import type { Services } from '../services.ts';

const schema = { tags: ['gate'], response: { 200: GateResult } };

export function gateRoutes(app: App, { db, settings }: Services): void {
  app.post(
    '/api/v1/gate-results',
    {
      config: { access: 'report' },
      bodyLimit: LIMITS.gateResultBytes,
      preParsing: meterDesiredSets(),
      schema: { ...schema, summary: 'Store the result of a gate', body: GateReport },
    },
    (request) =>
      storeGateResult(db, authorOf(request).actor, {
        ...request.body,
        resolver: resolverDigest(settings.distroApiUrl),
      }),
  );

  app.get(
    '/api/v1/gate-results/latest',
    { config: { access: 'read' }, schema: { ...schema, summary: 'Get the latest result' } },
    async () => {
      const result = await latestGateResult(db);
      if (!result) throw notFound();
      return result;
    },
  );
}
