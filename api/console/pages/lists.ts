import { Type } from 'typebox';
import { RECORD_KINDS } from '../../../core/model/records.ts';
import { OneOf } from '../../../core/schemas/parts.ts';
import type { App } from '../../http/route-config.ts';
import type { Services } from '../../http/services.ts';
import { editsPastStacks } from '../../store/changed-records.ts';
import { listCompilers, unaskedHosts } from '../../store/compilers.ts';
import { deletedRecords } from '../../store/deleted-records.ts';
import { excerptOf } from '../../store/excerpts.ts';
import { latestComparison } from '../../store/gate-runs.ts';
import { askingHosts, type HostList } from '../../store/lookups.ts';
import { currentOverrides } from '../../store/node-listing.ts';
import { lostRecords } from '../../store/retained.ts';
import { FilterField, NameQuery, nonEmpty, PageQuery, paged, pageField } from '../paging.ts';
import { render } from '../render.ts';
import { openSecrets } from '../stored-secrets.ts';

// The full lists behind the counts of other pages.

export const HOST_LISTS: Record<HostList, { title: string; lead: string }> = {
  unknown: { title: 'Unknown hosts', lead: 'They asked, got 404, and are still not nodes.' },
  fallback: {
    title: 'Passed to the fallback',
    lead: 'They are not seeded, so encapi asked the old classifier about them.',
  },
  failed: {
    title: 'Failed lookups',
    lead: 'Their last lookup got an error, because the fallback or the resolver gave no answer, or a rule on facts could not be decided.',
  },
  admitted: { title: 'Admitted hosts', lead: 'They are not listed, and a group gives them their answer.' },
};

const config = { access: 'read' } as const;

export function listPages(app: App, services: Services): void {
  const { db } = services;
  const hostsSchema = {
    params: Type.Object({ list: OneOf(Object.keys(HOST_LISTS) as HostList[]) }),
    querystring: Type.Object({ ...NameQuery.properties, today: Type.Optional(Type.Boolean()) }),
  };
  app.get('/ui/hosts/:list', { config, schema: hostsSchema }, async ({ params: { list }, query }, reply) => {
    const filter = { today: query.today, name: nonEmpty(query.name) };
    const hosts = await paged(query, (slice) => askingHosts(db, list, filter, slice));
    return render(reply, 'hosts', { ...HOST_LISTS[list], hosts });
  });

  app.get('/ui/compilers', { config, schema: { querystring: PageQuery } }, async ({ query }, reply) =>
    render(reply, 'compilers', {
      title: 'Compilers',
      lead: 'These have asked encapi through the terminus or encapi-enc. A compiler that is missing here uses another classifier, or another client.',
      compilers: await paged(query, (slice) => listCompilers(db, slice)),
    }),
  );

  app.get('/ui/unasked', { config, schema: { querystring: PageQuery } }, async ({ query }, reply) => {
    const gate = await latestComparison(db);
    return render(reply, 'unasked', {
      title: 'Admitted hosts that have not asked',
      lead: 'The last gate found them on a list, and a group admits them. No compiler has asked encapi for them.',
      hosts: await paged(query, (slice) => unaskedHosts(db, gate?.id, slice)),
    });
  });

  app.get('/ui/retained', { config, schema: { querystring: PageQuery } }, async ({ query }, reply) =>
    render(reply, 'records', {
      title: 'What the database has lost',
      lead: 'The database lacks these, or has them only as they were earlier. Restore the database, or apply their stacks again.',
      records: await paged(query, async (slice) => excerptOf(await lostRecords(db), slice)),
    }),
  );

  app.get(
    '/ui/secrets',
    { config: { access: 'history' }, schema: { querystring: PageQuery } },
    async ({ query }, reply) =>
      render(reply, 'records', {
        title: 'Secrets in clear text',
        lead: 'Lookups need no token, so anyone can get these values.',
        records: await paged(query, async (slice) => excerptOf(await openSecrets(services), slice)),
      }),
  );

  app.get('/ui/overrides', { config, schema: { querystring: PageQuery } }, async ({ query }, reply) =>
    render(reply, 'overrides', {
      title: 'Overrides',
      overrides: await paged(query, (slice) => currentOverrides(db, slice)),
    }),
  );

  const editsSchema = { querystring: Type.Object({ ...pageField, stack: FilterField }) };
  app.get('/ui/edits', { config, schema: editsSchema }, async ({ query }, reply) => {
    const stack = nonEmpty(query.stack);
    return render(reply, 'changed', {
      title: stack === undefined ? 'Edits past a stack' : `Edits past stack ${stack}`,
      lead: 'These were changed outside an apply since the last apply of their stack. The next apply undoes each edit, unless the stack declares it by then.',
      records: await paged(query, (slice) => editsPastStacks(db, stack, slice)),
    });
  });

  const deletedSchema = {
    params: Type.Object({ kind: OneOf(RECORD_KINDS) }),
    querystring: NameQuery,
  };
  app.get('/ui/deleted/:kind', { config, schema: deletedSchema }, async ({ params: { kind }, query }, reply) =>
    render(reply, 'deleted', {
      title: `Deleted ${kind}s`,
      kind,
      deleted: await paged(query, (slice) => deletedRecords(db, kind, { name: nonEmpty(query.name) }, slice)),
    }),
  );
}
