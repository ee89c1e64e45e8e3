import { Type } from 'typebox';
import { notFound } from '../../../core/errors/encapi-error.ts';
import { ChangesetParams } from '../../../core/schemas/history.ts';
import { callerKey } from '../../http/callers.ts';
import type { App } from '../../http/route-config.ts';
import type { Services } from '../../http/services.ts';
import { findChangeset } from '../../store/history.ts';
import { changesetsPage, countChanges } from '../../store/history-pages.ts';
import { FilterField, NameQuery, nonEmpty, PageQuery, paged } from '../paging.ts';
import { render } from '../render.ts';

const config = { access: 'history' } as const;

export function changesetPages(app: App, { db, jobs }: Services): void {
  app.get('/ui/changesets', { config, schema: { querystring: PageQuery } }, async ({ query }, reply) =>
    render(reply, 'changesets', {
      title: 'Changesets',
      changesets: await paged(query, (slice) => changesetsPage(db, slice)),
    }),
  );

  const schema = {
    params: ChangesetParams,
    querystring: Type.Object({ ...NameQuery.properties, kind: FilterField, action: FilterField }),
  };
  app.get('/ui/changesets/:id', { config, schema }, async (request, reply) => {
    const { params, query } = request;
    const changeset = await findChangeset(db, params.id);
    if (!changeset) throw notFound();
    const search = {
      changeset: params.id,
      name: nonEmpty(query.name),
      kind: nonEmpty(query.kind),
      action: nonEmpty(query.action),
    };
    return render(reply, 'changeset', {
      title: `Changeset ${params.id}`,
      changeset,
      summary: await countChanges(db, params.id),
      changes: await paged(query, (slice) => jobs.read(callerKey(request), 'changesPage', { search, slice })),
    });
  });
}
