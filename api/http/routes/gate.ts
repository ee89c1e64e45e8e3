import { notFound, refusal } from '../../../core/errors/encapi-error.ts';
import { LIMITS } from '../../../core/errors/limits.ts';
import { reportWithoutSecrets } from '../../../core/gate/shown-causes.ts';
import { GateReport, GateResult } from '../../../core/schemas/gate.ts';
import { readsAll } from '../../access/permissions.ts';
import { resolverDigest } from '../../replica/resolver.ts';
import { readHead } from '../../store/feed.ts';
import { latestGateResult, storeGateResult } from '../../store/gate-runs.ts';
import { authorOf } from '../callers.ts';
import { takingDesiredSets } from '../large-bodies.ts';
import { type App, routesTagged } from '../route-config.ts';
import type { Services } from '../services.ts';

const route = routesTagged('gate');

export function gateRoutes(app: App, { db, settings }: Services): void {
  const report = { body: GateReport, ...takingDesiredSets(LIMITS.gateResultBytes) };
  app.post(
    '/api/v1/gate-results',
    route('report', 'Store the result of a gate', GateResult, report),
    async (request) => {
      const { revision = 0 } = request.body;
      // No later change would make such a result outdated.
      if (revision > (await readHead(db)).revision) {
        throw refusal('conflict', [
          { path: ['revision'], message: `${revision} does not exist yet; run the gate again` },
        ]);
      }
      return storeGateResult(db, authorOf(request).actor, {
        ...request.body,
        resolver: resolverDigest(settings.distroApiUrl),
      });
    },
  );

  app.get('/api/v1/gate-results/latest', route('read', 'Get the latest result', GateResult), async ({ caller }) => {
    const result = await latestGateResult(db);
    if (!result) throw notFound();
    return readsAll(caller) ? result : { ...result, report: reportWithoutSecrets(result.report) };
  });
}
