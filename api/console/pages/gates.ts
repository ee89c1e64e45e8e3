import { Type } from 'typebox';
import { notFound } from '../../../core/errors/encapi-error.ts';
import type { CauseGroup } from '../../../core/gate/findings.ts';
import { GROUP_TITLES } from '../../../core/gate/formats.ts';
import { causeWithoutSecrets, detailWithoutSecrets } from '../../../core/gate/shown-causes.ts';
import { ChangesetParams } from '../../../core/schemas/history.ts';
import { OneOf } from '../../../core/schemas/parts.ts';
import { readsAll } from '../../access/permissions.ts';
import type { App } from '../../http/route-config.ts';
import type { Services } from '../../http/services.ts';
import { changedSinceGate, isOutdated } from '../../store/changed-records.ts';
import { COUNT_ONLY } from '../../store/excerpts.ts';
import { failingHosts, findGateRun, type GateRun, gateCauses, gateRuns, hostsOfCause } from '../../store/gate-runs.ts';
import { FIRST, PageQuery, paged, pageField } from '../paging.ts';
import { render } from '../render.ts';

const config = { access: 'read' } as const;
const { id: Id } = ChangesetParams.properties;
const runSchema = { params: Type.Object({ id: Id }), querystring: PageQuery };

export function gatePages(app: App, { db }: Services): void {
  const runOf = async (id: number): Promise<GateRun> => (await findGateRun(db, id)) ?? Promise.reject(notFound());

  app.get('/ui/gates', { config, schema: { querystring: PageQuery } }, async ({ query }, reply) =>
    render(reply, 'gates', { title: 'Gate runs', runs: await paged(query, (slice) => gateRuns(db, slice)) }),
  );

  const causesSchema = {
    ...runSchema,
    querystring: Type.Object({ ...pageField, catalog: Type.Optional(Type.Boolean()) }),
  };
  app.get('/ui/gates/:id', { config, schema: causesSchema }, async ({ params: { id }, query, caller }, reply) => {
    const run = await runOf(id);
    const causes = await paged(query, (slice) => gateCauses(db, id, { inCatalog: query.catalog }, slice));
    if (!readsAll(caller)) causes.rows = causes.rows.map(causeWithoutSecrets);
    return render(reply, 'gate', {
      title: `Gate run ${id}`,
      gate: { ...run, outdated: await isOutdated(db, run), causes },
      catalogChanges: (query.catalog ? causes : await gateCauses(db, id, { inCatalog: true }, COUNT_ONLY)).total,
    });
  });

  app.get('/ui/gates/:id/hosts', { config, schema: runSchema }, async ({ params: { id }, query }, reply) =>
    render(reply, 'gate-hosts', {
      title: `Failing hosts of gate run ${id}`,
      id,
      expected: (await runOf(id)).report.failing_hosts,
      hosts: await paged(query, (slice) => failingHosts(db, id, slice)),
    }),
  );

  const causeSchema = {
    ...runSchema,
    params: Type.Object({ id: Id, group: OneOf(Object.keys(GROUP_TITLES) as CauseGroup[]), place: Id }),
  };
  app.get(
    '/ui/gates/:id/:group/:place',
    { config, schema: causeSchema },
    async ({ params: { id, ...which }, query, caller }, reply) => {
      const [cause] = (await gateCauses(db, id, which, FIRST)).rows;
      if (!cause) throw notFound();
      const hosts = await paged(query, (slice) => hostsOfCause(db, id, cause, slice));
      for (const host of readsAll(caller) ? [] : hosts.rows)
        host.lines = host.lines.map((line) => detailWithoutSecrets(cause, line));
      return render(reply, 'gate-hosts', {
        title: `A cause of gate run ${id}`,
        id,
        cause,
        expected: cause.hosts,
        hosts,
      });
    },
  );

  app.get('/ui/gates/:id/changes', { config, schema: runSchema }, async ({ params: { id }, query }, reply) => {
    const run = await runOf(id);
    return render(reply, 'changed', {
      title: `Changed since gate run ${id}`,
      lead: 'These are no longer as the gate saw them, so its verdict may not hold for the hosts that they concern.',
      records: await paged(query, (slice) => changedSinceGate(db, run, slice)),
    });
  });
}
