import type { FastifyReply, FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import { EncapiError } from '../../../core/faults.ts';
import { LIMITS } from '../../../core/limits.ts';
import { Strict } from '../../../core/schemas/parts.ts';
import { Exported, Plan, Served, StackRequest, StackView } from '../../../core/schemas/stacks.ts';
import { STACK_SCOPE } from '../../access/permissions.ts';
import { exportEstate } from '../../estate-reports.ts';
import type { Services } from '../../services.ts';
import { describeStack } from '../../store/stacks.ts';
import { snapshot } from '../../store/transactions.ts';
import { authorOf } from '../callers.ts';
import type { App } from '../route-config.ts';

const tags = ['stacks'];
const params = Type.Object({ stack: Type.String() });
// No query is taken: a `?dry_run` that was passed over would apply for real.
const withDesiredSet = { tags, params, querystring: Strict({}), body: StackRequest, response: { 200: Plan } };

export function stackRoutes(app: App, { db, applier, classifier, metrics, writer }: Services): void {
  const reconcile =
    (mode: 'plan' | 'apply') =>
    async (request: FastifyRequest, reply: FastifyReply): Promise<void> => {
      const order = {
        stack: (request.params as Type.Static<typeof params>).stack,
        author: mode === 'apply' ? authorOf(request) : undefined,
        confined: request.caller?.scope.startsWith(STACK_SCOPE) ?? false,
      };
      const run = (): Promise<string> => applier.run({ order, body: request.body as Buffer | undefined });
      const stopTimer = metrics.applySeconds.startTimer({ mode });
      try {
        const plan = await (mode === 'apply' ? writer.visibly(run) : run());
        stopTimer({ result: 'ok' });
        await reply.type('application/json').send(plan);
      } catch (error) {
        stopTimer({ result: error instanceof EncapiError ? error.code : 'internal' });
        throw error;
      }
    };

  app.put(
    '/api/v1/stacks/:stack',
    {
      config: { access: 'apply', rawBody: true },
      bodyLimit: LIMITS.stackBodyBytes,
      schema: { ...withDesiredSet, summary: 'Make a stack hold exactly these nodes, in one transaction' },
    },
    reconcile('apply'),
  );

  app.post(
    '/api/v1/stacks/:stack/plan',
    {
      config: { access: 'plan', rawBody: true },
      bodyLimit: LIMITS.stackBodyBytes,
      schema: { ...withDesiredSet, summary: 'Dry run: say what that PUT would change' },
    },
    reconcile('plan'),
  );

  app.get(
    '/api/v1/stacks/:stack',
    {
      config: { access: 'read' },
      schema: { tags, summary: 'Get the size and basis of a stack', params, response: { 200: StackView } },
    },
    (request) => describeStack(db, request.params.stack),
  );

  app.get(
    '/api/v1/stacks/:stack/served',
    {
      config: { access: 'plan' },
      schema: { tags, summary: 'Get what this replica serves for a stack', params, response: { 200: Served } },
    },
    (request) => classifier.served(request.params.stack),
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
    ({ query }) => snapshot(db, (tx) => exportEstate(tx, query.stack)),
  );
}
