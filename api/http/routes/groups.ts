import { Type } from 'typebox';
import { groupView } from '../../../core/codec/views.ts';
import { GroupMembers, GroupSummary, GroupView } from '../../../core/schemas/groups.ts';
import { NameParams } from '../../../core/schemas/records.ts';
import { getRecord } from '../../store/records.ts';
import { shownFor } from '../callers.ts';
import { sendRead } from '../job-replies.ts';
import { type App, routesTagged } from '../route-config.ts';
import type { Services } from '../services.ts';

const route = routesTagged('groups');
const oneRoute = routesTagged('groups', { params: NameParams });

/** Groups are written with the routes of stacks, where a change has a plan and a brake. */
export function groupRoutes(app: App, services: Services): void {
  const { db, jobs } = services;
  app.get('/api/v1/groups', route('read', 'List groups, with their sizes', Type.Array(GroupSummary)), (_, reply) =>
    sendRead(reply, jobs, 'listGroups', {}),
  );

  app.get('/api/v1/groups/:name', oneRoute('read', 'Get a group', GroupView), async (request) =>
    groupView((await shownFor(request, services))(await getRecord(db, 'group', request.params.name))),
  );

  app.get(
    '/api/v1/groups/:name/members',
    oneRoute('read', 'List the hosts that a group matches', GroupMembers),
    ({ params }, reply) => sendRead(reply, jobs, 'groupMembers', { ...params }),
  );
}
