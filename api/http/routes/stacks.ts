import type { FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import { EncapiError } from '../../../core/errors/encapi-error.ts';
import { Strict } from '../../../core/schemas/parts.ts';
import {
  Exported,
  Plan,
  Retirement,
  Served,
  StackDetails,
  StackRequest,
  StackSummary,
  StackView,
} from '../../../core/schemas/stacks.ts';
import { inChunks } from '../../json/stream.ts';
import { describeStack } from '../../store/stacks.ts';
import type { StackTarget } from '../../usecases/proposal.ts';
import { limitsOf } from '../callers.ts';
import { type Mode, runChange, sendRead } from '../job-replies.ts';
import { sendJsonStream, sendSpool, takingDesiredSets } from '../large-bodies.ts';
import { type App, routesTagged } from '../route-config.ts';
import type { Services } from '../services.ts';

export const StackParams = Type.Object({ stack: Type.String() });
const route = routesTagged('stacks');
const oneRoute = routesTagged('stacks', { params: StackParams });

export function targetOf(request: FastifyRequest, services: Services): StackTarget {
  return {
    stack: (request.params as Type.Static<typeof StackParams>).stack,
    ...limitsOf(request, services),
  };
}

/** Counts a plan or an apply in the metrics. */
export async function timed<Result>({ metrics }: Services, mode: Mode, work: () => Promise<Result>): Promise<Result> {
  const stopTimer = metrics.applySeconds.startTimer({ mode });
  try {
    const result = await work();
    stopTimer({ result: 'ok' });
    return result;
  } catch (error) {
    stopTimer({ result: error instanceof EncapiError ? error.code : 'internal' });
    throw error;
  }
}

export function stackRoutes(app: App, services: Services): void {
  const { db, jobs, classifier } = services;
  for (const [mode, method, ending, summary] of [
    ['apply', 'put', '', 'Make a stack hold exactly these nodes and groups, in one transaction'],
    ['plan', 'post', '/plan', 'Dry run: say what that PUT would change'],
  ] as const) {
    // Any query is refused, because ignoring a `?dry_run` would apply for real.
    const details = { querystring: Strict({}), body: StackRequest, rawBody: true, ...takingDesiredSets() };
    app[method](`/api/v1/stacks/:stack${ending}`, oneRoute(mode, summary, Plan, details), async (request, reply) => {
      const input = { target: targetOf(request, services), body: request.body as unknown as Buffer | undefined };
      return sendSpool(reply, await timed(services, mode, () => runChange(reply, services, mode, 'reconcile', input)));
    });
  }

  app.delete(
    '/api/v1/stacks/:stack',
    oneRoute('apply', 'Delete a stack with its nodes and groups', Plan, { querystring: Retirement }),
    (request, reply) => {
      const input = { target: targetOf(request, services), options: { ...request.query } };
      return runChange(reply, services, request.query.dry_run ? 'plan' : 'apply', 'deleteStack', input);
    },
  );

  app.get('/api/v1/stacks', route('history', 'List stacks', Type.Array(StackSummary)), (_, reply) =>
    sendRead(reply, jobs, 'listStacks', {}),
  );

  app.get(
    '/api/v1/stacks/:stack/details',
    oneRoute('history', 'Get the last apply of a stack, and when its nodes last asked', StackDetails),
    ({ params }, reply) => sendRead(reply, jobs, 'stackDetails', { ...params }),
  );

  app.get('/api/v1/stacks/:stack', oneRoute('read', 'Get the size and basis of a stack', StackView), ({ params }) =>
    describeStack(db, params.stack),
  );

  app.get(
    '/api/v1/stacks/:stack/served',
    oneRoute('plan', 'Get what this replica serves for a stack', Served),
    async ({ params }, reply) => sendJsonStream(reply, inChunks(await classifier.served(params.stack))),
  );

  const querystring = Strict({ stack: Type.Optional(Type.String()) });
  app.get(
    '/api/v1/export',
    route('read', 'Get the desired set that would change nothing', Exported, { querystring }),
    ({ query }, reply) => sendRead(reply, jobs, 'export', query),
  );
}
