import type { FastifyReply, FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import { EncapiError } from '../../../core/errors/encapi-error.ts';
import { LIMITS } from '../../../core/errors/limits.ts';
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
import { stackOf } from '../../access/permissions.ts';
import type { Spool } from '../../jobs/spool.ts';
import { inChunks } from '../../json/stream.ts';
import { describeStack } from '../../store/stacks.ts';
import type { StackTarget } from '../../usecases/proposal.ts';
import { callerKey, writeOf } from '../callers.ts';
import { meterDesiredSets, sendJsonStream, sendSpool } from '../large-bodies.ts';
import type { App } from '../route-config.ts';
import type { Services } from '../services.ts';

const tags = ['stacks'];
export const StackParams = Type.Object({ stack: Type.String() });
// Any query is refused, because ignoring a `?dry_run` would apply for real.
const withDesiredSet = {
  tags,
  params: StackParams,
  querystring: Strict({}),
  body: StackRequest,
  response: { 200: Plan },
};

export function targetOf(request: FastifyRequest, { follower }: Services): StackTarget {
  return {
    stack: (request.params as Type.Static<typeof StackParams>).stack,
    // A read token can only plan, and gets the same plan as a full token.
    confined: stackOf(request.caller) !== undefined,
    retained: follower.records.retainedLayers(),
  };
}

/** Counts a plan or an apply in the metrics. */
export async function timed<Result>(
  { metrics }: Services,
  mode: 'plan' | 'apply',
  work: () => Promise<Result>,
): Promise<Result> {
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
  const { db, jobs, classifier, writer } = services;
  const run = (mode: 'plan' | 'apply', request: FastifyRequest, reply: FastifyReply): Promise<Spool> => {
    const target = targetOf(request, services);
    const input = { target, body: request.body as Buffer | undefined };
    if (mode === 'plan') return jobs.plan(callerKey(request), 'plan', input);
    const { author, abandoned } = writeOf(reply);
    return writer.write(() => jobs.write(callerKey(request), 'apply', { ...input, author }, abandoned));
  };
  const reconcile =
    (mode: 'plan' | 'apply') =>
    async (request: FastifyRequest, reply: FastifyReply): Promise<void> => {
      await sendSpool(reply, await timed(services, mode, () => run(mode, request, reply)));
    };

  app.put(
    '/api/v1/stacks/:stack',
    {
      config: { access: 'apply', rawBody: true },
      bodyLimit: LIMITS.stackBodyBytes,
      preParsing: meterDesiredSets(),
      schema: { ...withDesiredSet, summary: 'Make a stack hold exactly these nodes and groups, in one transaction' },
    },
    reconcile('apply'),
  );

  app.post(
    '/api/v1/stacks/:stack/plan',
    {
      config: { access: 'plan', rawBody: true },
      bodyLimit: LIMITS.stackBodyBytes,
      preParsing: meterDesiredSets(),
      schema: { ...withDesiredSet, summary: 'Dry run: say what that PUT would change' },
    },
    reconcile('plan'),
  );

  app.delete(
    '/api/v1/stacks/:stack',
    {
      config: { access: 'apply' },
      schema: {
        tags,
        summary: 'Delete a stack with its nodes and groups',
        params: StackParams,
        querystring: Retirement,
        response: { 200: Plan },
      },
    },
    (request, reply) => {
      const input = { target: targetOf(request, services), options: { ...request.query } };
      if (input.options.dry_run) return jobs.plan(callerKey(request), 'planDeletion', input);
      const { author, abandoned } = writeOf(reply);
      return writer.write(() => jobs.write(callerKey(request), 'deleteStack', { ...input, author }, abandoned));
    },
  );

  app.get(
    '/api/v1/stacks',
    {
      config: { access: 'history' },
      schema: { tags, summary: 'List stacks', response: { 200: Type.Array(StackSummary) } },
    },
    async (request, reply) => sendSpool(reply, await jobs.read(callerKey(request), 'listStacks', {})),
  );

  app.get(
    '/api/v1/stacks/:stack/details',
    {
      config: { access: 'history' },
      schema: {
        tags,
        summary: 'Get the last apply of a stack, and when its nodes last asked',
        params: StackParams,
        response: { 200: StackDetails },
      },
    },
    async (request, reply) =>
      sendSpool(reply, await jobs.read(callerKey(request), 'stackDetails', { ...request.params })),
  );

  app.get(
    '/api/v1/stacks/:stack',
    {
      config: { access: 'read' },
      schema: { tags, summary: 'Get the size and basis of a stack', params: StackParams, response: { 200: StackView } },
    },
    (request) => describeStack(db, request.params.stack),
  );

  app.get(
    '/api/v1/stacks/:stack/served',
    {
      config: { access: 'plan' },
      schema: {
        tags,
        summary: 'Get what this replica serves for a stack',
        params: StackParams,
        response: { 200: Served },
      },
    },
    async ({ params: { stack } }, reply) => sendJsonStream(reply, inChunks(await classifier.served(stack))),
  );

  app.get(
    '/api/v1/export',
    {
      config: { access: 'read' },
      schema: {
        tags,
        summary: 'Get the desired set that would change nothing',
        querystring: Strict({ stack: Type.Optional(Type.String()) }),
        response: { 200: Exported },
      },
    },
    async (request, reply) => sendSpool(reply, await jobs.read(callerKey(request), 'export', request.query)),
  );
}
