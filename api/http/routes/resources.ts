import { Strict } from '../../../core/schemas/parts.ts';
import {
  CommittedResources,
  Estate,
  EstateQuery,
  Handover,
  ResourceChanges,
  ResourcePlans,
  ResourcesQuery,
  StoredResources,
} from '../../../core/schemas/resources.ts';
import { readsAll, stacksOf } from '../../access/permissions.ts';
import { isSmallEstate, isSmallQuery, smallChanges, stackOfChanges } from '../../jobs/resource-jobs.ts';
import { announceHandover } from '../../store/holds.ts';
import { readTransaction } from '../../store/transactions.ts';
import { readEstate, readResources } from '../../usecases/resource-reads.ts';
import { commitResources, planResources } from '../../usecases/resources.ts';
import { limitsOf, writeOf } from '../callers.ts';
import { type Mode, runChange, sendRead } from '../job-replies.ts';
import { sendSpool, takingDesiredSets } from '../large-bodies.ts';
import { type App, routesTagged } from '../route-config.ts';
import type { Services } from '../services.ts';
import { timed } from './stacks.ts';

const route = routesTagged('resources', { querystring: Strict({}) });

/** The routes that the provider calls. */
export function resourceRoutes(app: App, services: Services): void {
  const { db, jobs, writer, recorder } = services;

  app.post(
    '/api/v1/resources/read',
    route('read', 'Get records or stacks, with their revisions', StoredResources, { body: ResourcesQuery }),
    async ({ body }, reply) =>
      (await isSmallQuery(db, body))
        ? readTransaction(db, (tx) => readResources(tx, body, { readsAll: readsAll(reply.request.caller) }))
        : (sendRead(reply, jobs, 'readResources', body) as never),
  );

  app.get(
    '/api/v1/resources',
    routesTagged('resources')('history', 'Get all records at once, for a state that has many', Estate, {
      querystring: EstateQuery,
    }),
    async ({ query, caller }, reply) => {
      const input = { ...query, token_stack: stacksOf(caller) };
      if (await isSmallEstate(db)) return readTransaction(db, (tx) => readEstate(tx, input));
      return sendRead(reply, jobs, 'readEstate', input) as never;
    },
  );

  const changing = (mode: Mode, path: string, options: object): void => {
    app.post(path, options, (request, reply) =>
      timed(services, mode, async () => {
        const caller = limitsOf(request, services);
        const body = request.body as Buffer | undefined;
        const small = await smallChanges(db, body);
        if (!small)
          return sendSpool(reply, await runChange(reply, services, mode, 'changeResources', { caller, body }));
        await recorder.flushUnlisted();
        if (mode === 'plan') return readTransaction(db, (tx) => planResources(tx, caller, small));
        const { author, abandoned } = writeOf(reply);
        const write = { author: { ...author, stack: stackOfChanges(small, caller) }, abandoned };
        const addsNodes = small.kind === 'node' && small.changes.every(({ prior }) => !prior);
        return writer[addsNodes ? 'addNodes' : 'transaction'](write, (tx) => commitResources(tx, caller, small));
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
    route('history', 'Announce that a plan deletes resources that it may still need', Handover, { body: Handover }),
    async ({ body }) => {
      await announceHandover(db, body);
      return body;
    },
  );
}
