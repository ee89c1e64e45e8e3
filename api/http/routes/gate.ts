import { notFound } from '../../../core/errors/encapi-error.ts';
import { LIMITS } from '../../../core/errors/limits.ts';
import { GateReport, GateResult } from '../../../core/schemas/gate.ts';
import { resolverDigest } from '../../replica/resolver.ts';
import { latestGateResult, storeGateResult } from '../../store/gate-runs.ts';
import { authorOf } from '../callers.ts';
import { takingDesiredSets } from '../large-bodies.ts';
import { type App, routesTagged } from '../route-config.ts';
import type { Services } from '../services.ts';

const route = routesTagged('gate');

export function gateRoutes(app: App, { db, settings }: Services): void {
  const report = { body: GateReport, ...takingDesiredSets(LIMITS.gateResultBytes) };
  app.post('/api/v1/gate-results', route('report', 'Store the result of a gate', GateResult, report), (request) =>
    storeGateResult(db, authorOf(request).actor, { ...request.body, resolver: resolverDigest(settings.distroApiUrl) }),
  );

  app.get('/api/v1/gate-results/latest', route('read', 'Get the latest result', GateResult), async () => {
    const result = await latestGateResult(db);
    if (!result) throw notFound();
    return result;
  });
}
