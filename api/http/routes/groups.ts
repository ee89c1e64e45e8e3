import { Type } from 'typebox';
import { groupView } from '../../../core/codec/views.ts';
import { notFound } from '../../../core/errors/encapi-error.ts';
import { GroupMembers, GroupSummary, GroupView } from '../../../core/schemas/groups.ts';
import { NameParams } from '../../../core/schemas/records.ts';
import { findRecord } from '../../store/records.ts';
import { callerKey } from '../callers.ts';
import { sendSpool } from '../large-bodies.ts';
import type { App } from '../route-config.ts';
import type { Services } from '../services.ts';

const tags = ['groups'];
const config = { access: 'read' } as const;

/** Groups are written with the routes of stacks, where a change has a plan and a brake. */
export function groupRoutes(app: App, { db, jobs }: Services): void {
  app.get(
    '/api/v1/groups',
    { config, schema: { tags, summary: 'List groups, with their sizes', response: { 200: Type.Array(GroupSummary) } } },
    async (request, reply) => sendSpool(reply, await jobs.read(callerKey(request), 'listGroups', {})),
  );

  app.get(
    '/api/v1/groups/:name',
    { config, schema: { tags, summary: 'Get a group', params: NameParams, response: { 200: GroupView } } },
    async ({ params }) => {
      const group = await findRecord(db, 'group', params.name);
      if (!group) throw notFound();
      return groupView(group);
    },
  );

  app.get(
    '/api/v1/groups/:name/members',
    {
      config,
      schema: {
        tags,
        summary: 'List the hosts that a group matches',
        params: NameParams,
        response: { 200: GroupMembers },
      },
    },
    async (request, reply) =>
      sendSpool(reply, await jobs.read(callerKey(request), 'groupMembers', { ...request.params })),
  );
}
