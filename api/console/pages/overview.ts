import type { App } from '../../http/route-config.ts';
import type { Services } from '../../http/services.ts';
import { editsPastStacks, isOutdated } from '../../store/changed-records.ts';
import { listCompilers } from '../../store/compilers.ts';
import { gateCauses, latestGateRun } from '../../store/gate-runs.ts';
import { readGroups } from '../../store/groups.ts';
import { askingHosts, type HostList } from '../../store/lookups.ts';
import { countAsking, countByRoleAndEnvironment, currentOverrides } from '../../store/node-listing.ts';
import { chartOf } from '../chart.ts';
import { cutoverChecks, isCutoverUnderWay } from '../checks/cutover.ts';
import { readCutoverFacts, readLookupFacts, readOldClassifierUse, readStageFacts } from '../checks/facts.ts';
import { healthChecks } from '../checks/health.ts';
import { PREVIEW } from '../paging.ts';
import { render } from '../render.ts';
import { openSecrets } from '../stored-secrets.ts';
import { HOST_LISTS } from './lists.ts';

const config = { access: 'read' } as const;

export function overviewPages(app: App, services: Services): void {
  const { db, follower, settings } = services;

  app.get('/ui', { config }, async (request, reply) => {
    const [counts, sizes, run, overrides] = await Promise.all([
      countAsking(db),
      countByRoleAndEnvironment(db),
      latestGateRun(db),
      currentOverrides(db, PREVIEW),
    ]);
    const gate = run && {
      ...run,
      outdated: await isOutdated(db, run),
      causes: await gateCauses(db, run.id, {}, PREVIEW),
    };
    const lists = Object.keys(HOST_LISTS) as HostList[];
    const hosts = await Promise.all(
      lists.map(async (list) => ({ list, ...HOST_LISTS[list], ...(await askingHosts(db, list, {}, PREVIEW)) })),
    );
    const use = await readOldClassifierUse(services);
    const isCutover = isCutoverUnderWay(await readStageFacts(services, counts, use));
    const [edits, secrets] = await Promise.all([
      editsPastStacks(db, undefined, PREVIEW),
      isCutover ? [] : openSecrets(services),
    ]);
    const checks = isCutover
      ? cutoverChecks(await readCutoverFacts(services, counts, use))
      : healthChecks({
          ...(await readLookupFacts(services)),
          quietNodes: counts.quiet,
          edits: edits.total,
          openSecrets: secrets.length,
          closedGate: gate && !gate.report.open ? gate.id : undefined,
        });
    return render(reply, 'overview', {
      title: 'Overview',
      isEmpty: counts.nodes === 0 && !(await readGroups(db)).admitsAny,
      retained: follower.records.retained?.lostRecords ?? 0,
      hasFallback: Boolean(settings.fallbackUrl),
      origin: `${request.protocol}://${request.host}`,
      isCutover,
      checks,
      counts,
      gate,
      hosts: hosts.filter(({ list, total }) => list === 'unknown' || total > 0),
      compilers: await listCompilers(db, PREVIEW),
      overrides,
      edits,
      chart: chartOf(sizes),
    });
  });

  app.get('/ui/cutover', { config }, async (_request, reply) => {
    const counts = await countAsking(db);
    const use = await readOldClassifierUse(services);
    const checks = cutoverChecks(await readCutoverFacts(services, counts, use));
    return render(reply, 'cutover', { title: 'Cutover', isCutover: true, checks });
  });
}
