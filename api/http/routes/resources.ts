import { Strict } from '../../../core/schemas/parts.ts';
import {
  CommittedResources,
  Handover,
  ResourceChanges,
  ResourcePlans,
  ResourcesQuery,
  StoredResources,
} from '../../../core/schemas/resources.ts';
import { stackOf } from '../../access/permissions.ts';
import { isSmallQuery, smallChanges, stackOfChanges } from '../../jobs/resource-jobs.ts';
import { announceHandover } from '../../store/holds.ts';
import { readTransaction } from '../../store/transactions.ts';
import { commitResources, planResources, readResources } from '../../usecases/resources.ts';
import { writeOf } from '../callers.ts';
import { type Mode, runChange, sendRead } from '../job-replies.ts';
import { sendSpool, takingDesiredSets } from '../large-bodies.ts';
import { type App, routesTagged } from '../route-config.ts';
import type { Services } from '../services.ts';
import { timed } from './stacks.ts';

const route = routesTagged('resources', { querystring: Strict({}) });

/** The routes that the provider calls. */
export function resourceRoutes(app: App, services: Services): void {
  const { db, jobs, writer, follower, recorder } = services;

  app.post(
    '/api/v1/resources/read',
    route('read', 'Get records or stacks, with their revisions', StoredResources, { body: ResourcesQuery }),
    async ({ body }, reply) =>
      (await isSmallQuery(db, body))
        ? readTransaction(db, (tx) => readResources(tx, body))
        : (sendRead(reply, jobs, 'readResources', body) as never),
  );

  const changing = (mode: Mode, path: string, options: object): void => {
    app.post(path, options, (request, reply) =>
      timed(services, mode, async () => {
        const caller = { tokenStack: stackOf(request.caller), retained: follower.records.retainedLayers() };
        const body = request.body as Buffer | undefined;
        const small = await smallChanges(db, body);
        if (!small)
          return sendSpool(reply, await runChange(reply, services, mode, 'changeResources', { caller, body }));
        await recorder.flushAdmitted();
        if (mode === 'plan') return readTransaction(db, (tx) => planResources(tx, caller, small));
        const { author, abandoned } = writeOf(reply);
        const write = { author: { ...author, stack: stackOfChanges(small, caller) }, abandoned };
        return writer.transaction(write, (tx) => commitResources(tx, caller, small));
      }),
    );
  };
  const details = { body: ResourceChanges, rawBody: true, ...takingDesiredSets() };
  changing(
    'plan',
    '/api/v1/resources/plan',
    route('history', 'Say what changes of records or of a stack would do', ResourcePlans, details),
  );
  changing(
    'apply',
    '/api/v1/resources/commit',
    route('node', 'Write those changes, if their revisions still hold', CommittedResources, details),
  );

  app.post(
    '/api/v1/resources/handovers',
    route('history', 'Announce that a plan deletes a resource and creates it again', Handover, { body: Handover }),
    async ({ body }) => {
      await announceHandover(db, body);
      return body;
    },
  );
}
