import type { FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import { LIMITS } from '../../../core/errors/limits.ts';
import { TofuBasis, TofuCommit, TofuDestroy, TofuOptions, TofuPlan, TofuQuery } from '../../../core/schemas/tofu.ts';
import { spool } from '../../jobs/spool.ts';
import { smallPlan, type TofuInput } from '../../jobs/tofu-jobs.ts';
import { basisForTofu } from '../../usecases/tofu-request.ts';
import { callerKey, writeOf } from '../callers.ts';
import { meterDesiredSets } from '../large-bodies.ts';
import type { App } from '../route-config.ts';
import type { Services } from '../services.ts';
import { StackParams, targetOf, timed } from './stacks.ts';

// The routes that cdktf/encapi.sh calls.

const ofStack = { tags: ['tofu'], params: StackParams, querystring: TofuOptions };
const ofProvisioner = {
  ...ofStack,
  consumes: ['application/x-www-form-urlencoded'],
  response: { 200: { description: 'A line for the log', content: { 'text/plain': { schema: Type.String() } } } },
};
const config = { rawBody: true, textErrors: true };

export function tofuRoutes(app: App, services: Services): void {
  const { db, jobs, classifier, writer } = services;
  const large = { bodyLimit: LIMITS.stackBodyBytes, preParsing: meterDesiredSets() };
  const inputOf = (request: FastifyRequest): TofuInput => ({
    target: targetOf(request, services),
    options: { ...(request.query as TofuOptions) },
    body: request.body as Buffer | undefined,
  });

  app.get(
    '/api/v1/stacks/:stack/tofu/basis',
    {
      config: { access: 'plan', textErrors: true },
      schema: { ...ofStack, summary: 'For tofu: what a plan is made against', response: { 200: TofuBasis } },
    },
    (request) => basisForTofu(db, request.params.stack),
  );

  for (const [kind, summary] of [
    ['outline', 'For tofu: check and show a set of which some values are not known yet'],
    ['plan', 'For tofu: check and show a set'],
  ] as const) {
    app.post(
      `/api/v1/stacks/:stack/tofu/${kind}`,
      {
        ...large,
        config: { ...config, access: 'plan' },
        schema: { ...ofStack, summary, body: TofuQuery, response: { 200: TofuPlan } },
      },
      (request) => {
        const input = { ...inputOf(request), kind };
        return timed(services, 'plan', () =>
          jobs.plan(callerKey(request), 'tofuPlan', input, () => smallPlan(db, input)),
        );
      },
    );
  }

  app.post(
    '/api/v1/stacks/:stack/tofu/commit',
    {
      ...large,
      config: { ...config, access: 'apply' },
      schema: { ...ofProvisioner, summary: 'For tofu: apply a set, and check what is then served', body: TofuCommit },
    },
    async (request, reply) => {
      const [caller, input, { author, abandoned }] = [callerKey(request), inputOf(request), writeOf(reply)];
      const summary = await timed(services, 'apply', () =>
        writer.write(() => jobs.write(caller, 'tofuCommit', { ...input, author }, abandoned)),
      );
      const served = await spool(await classifier.served(request.params.stack));
      const verdict = await jobs.plan(caller, 'tofuVerify', { body: input.body, served });
      return reply.type('text/plain').send(`${summary} ${verdict}\n`);
    },
  );

  app.post(
    '/api/v1/stacks/:stack/tofu/guard',
    {
      config: { ...config, access: 'apply' },
      schema: { ...ofProvisioner, summary: 'For tofu: refuse what a destroy would be refused for', body: TofuDestroy },
    },
    async (request, reply) =>
      reply.type('text/plain').send(`${await jobs.plan(callerKey(request), 'tofuGuard', inputOf(request))}\n`),
  );

  app.post(
    '/api/v1/stacks/:stack/tofu/destroy',
    {
      config: { ...config, access: 'apply' },
      schema: { ...ofProvisioner, summary: 'For tofu: delete the stack, if this state holds it', body: TofuDestroy },
    },
    async (request, reply) => {
      const { author, abandoned } = writeOf(reply);
      const input = { ...inputOf(request), author };
      const summary = await timed(services, 'apply', () =>
        writer.write(() => jobs.write(callerKey(request), 'tofuDestroy', input, abandoned)),
      );
      return reply.type('text/plain').send(`${summary}\n`);
    },
  );
}
