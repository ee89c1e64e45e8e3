import { notFound } from '../../core/errors/encapi-error.ts';
import { toWritten } from '../../core/model/written.ts';
import type { GroupMembers, GroupSummary } from '../../core/schemas/groups.ts';
import { NameParams } from '../../core/schemas/records.ts';
import { groupView } from '../../core/schemas/views.ts';
import { yamlBlock } from '../../core/values/yaml-writer.ts';
import { callerKey } from '../http/callers.ts';
import type { App } from '../http/route-config.ts';
import type { Services } from '../http/services.ts';
import { parseSpool } from '../jobs/spool.ts';
import { findRecord } from '../store/records.ts';
import { historyPage, Older, PAGE_ROWS } from './history-page.ts';
import { render } from './render.ts';

const config = { access: 'read' } as const;

export function addGroupPages(app: App, services: Services): void {
  const { db, jobs } = services;

  app.get('/ui/groups', { config }, async (request, reply) => {
    const groups = await parseSpool<GroupSummary[]>(await jobs.read(callerKey(request), 'listGroups', {}));
    return render(reply, 'groups', { title: 'Groups', groups });
  });

  app.get(
    '/ui/groups/:name',
    { config, schema: { params: NameParams, querystring: Older } },
    async (request, reply) => {
      const group = await findRecord(db, 'group', request.params.name);
      if (!group) throw notFound();
      const { name, description: _, stack: __, ...fields } = groupView(group);
      return render(reply, 'group', {
        title: name,
        group,
        declaration: yamlBlock(toWritten(fields)).join('\n'),
        members: await parseSpool<GroupMembers>(await jobs.read(callerKey(request), 'groupMembers', { name })),
        listed: PAGE_ROWS,
        ...(await historyPage(services, request, { group: name, before: request.query.before })),
      });
    },
  );
}
