import { notFound } from '../../../core/errors/encapi-error.ts';
import { NameParams } from '../../../core/schemas/records.ts';
import type { App } from '../../http/route-config.ts';
import type { Services } from '../../http/services.ts';
import { editsPastStacks } from '../../store/changed-records.ts';
import { excerptOf } from '../../store/excerpts.ts';
import { stackDefinitions, stackSummaries } from '../../store/stack-summaries.ts';
import { PageQuery, PREVIEW, paged } from '../paging.ts';
import { render } from '../render.ts';
import { findNodes } from '../search.ts';

const config = { access: 'read' } as const;

export function stackPages(app: App, services: Services): void {
  const { db } = services;

  app.get('/ui/stacks', { config, schema: { querystring: PageQuery } }, async ({ query }, reply) => {
    const all = await stackSummaries(db);
    return render(reply, 'stacks', { title: 'Stacks', stacks: await paged(query, (slice) => excerptOf(all, slice)) });
  });

  app.get('/ui/stacks/:name', { config, schema: { params: NameParams } }, async (request, reply) => {
    const { name } = request.params;
    const [summary] = await stackSummaries(db, name);
    if (!summary) throw notFound();
    return render(reply, 'stack', {
      title: name,
      stack: { ...summary, ...(await stackDefinitions(db, name)) },
      nodes: await findNodes(services, request, { stack: name }, PREVIEW),
      edits: await editsPastStacks(db, name, PREVIEW),
    });
  });
}
