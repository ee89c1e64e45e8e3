import type { FastifyRequest } from 'fastify';
import {
  TofuBasis,
  TofuCommit,
  TofuDestroy,
  TofuOptions,
  TofuPlan,
  TofuQuery,
  TofuReport,
} from '../../../core/schemas/tofu.ts';
import { spool } from '../../jobs/spool.ts';
import { smallPlan, type TofuInput } from '../../jobs/tofu-jobs.ts';
import { parseForm } from '../../json/request-body.ts';
import { reportForTofu } from '../../usecases/tofu-report.ts';
import { basisForTofu } from '../../usecases/tofu-request.ts';
import { callerKey, writeOf } from '../callers.ts';
import { runChange } from '../job-replies.ts';
import { takingDesiredSets } from '../large-bodies.ts';
import { type App, routesTagged, textReply } from '../route-config.ts';
import type { Services } from '../services.ts';
import { StackParams, targetOf, timed } from './stacks.ts';

// The routes that cdktf/encapi.sh calls. They turn its requests into those of routes/stacks.ts, and the replies into text.

const route = routesTagged('tofu', {
  description:
    "Only for the script in tofu's configuration, and free to change. Programs use `POST .../plan` and `PUT` of the stack.",
  params: StackParams,
  querystring: TofuOptions,
  rawBody: true,
  textErrors: true,
});
const LOG_LINE = textReply('A line for the log');
const consumes = ['application/x-www-form-urlencoded'];

export function tofuRoutes(app: App, services: Services): void {
  const { db, jobs, classifier, writer } = services;
  const large = takingDesiredSets();
  const inputOf = (request: FastifyRequest): TofuInput => ({
    target: targetOf(request, services),
    options: { ...(request.query as TofuOptions) },
    body: request.body as Buffer | undefined,
  });

  app.get(
    '/api/v1/stacks/:stack/tofu/basis',
    route('plan', 'Internal: what a plan is made against', TofuBasis),
    ({ params, query }) => basisForTofu(db, params.stack, query),
  );

  for (const [kind, summary] of [
    ['outline', 'Internal: check and show a set of which some values are not known yet'],
    ['plan', 'Internal: check and show a set'],
  ] as const) {
    const options = route('plan', summary, TofuPlan, { body: TofuQuery, ...large });
    app.post(`/api/v1/stacks/:stack/tofu/${kind}`, options, async (request) => {
      await services.recorder.flushUnlisted();
      const input = { ...inputOf(request), kind };
      const shortcut = (): Promise<TofuPlan | undefined> => smallPlan(db, input);
      return timed(services, 'plan', () => jobs.plan(callerKey(request), 'tofuPlan', input, shortcut));
    });
  }

  const commit = { body: TofuCommit, consumes, ...large };
  app.post(
    '/api/v1/stacks/:stack/tofu/commit',
    route('apply', 'Internal: apply a set, and check what is then served', LOG_LINE, commit),
    async (request, reply) => {
      const input = inputOf(request);
      const summary = await timed(services, 'apply', () => runChange(reply, services, 'apply', 'tofuCommit', input));
      const served = await spool(await classifier.served(request.params.stack));
      return `${summary} ${await jobs.plan(callerKey(request), 'tofuVerify', { body: input.body, served })}\n`;
    },
  );

  app.post(
    '/api/v1/stacks/:stack/tofu/report',
    route('apply', "Internal: report the mark of a state's last commit", LOG_LINE, { body: TofuReport, consumes }),
    async (request, reply) => {
      const report = parseForm<TofuReport>(TofuReport, inputOf(request).body);
      return `${await writer.transaction(writeOf(reply), (tx) => reportForTofu(tx, request.params.stack, report))}\n`;
    },
  );

  const destroy = { body: TofuDestroy, consumes };
  app.post(
    '/api/v1/stacks/:stack/tofu/guard',
    route('apply', 'Internal: refuse what a destroy would be refused for', LOG_LINE, destroy),
    async (request, reply) => `${await runChange(reply, services, 'plan', 'tofuDestroy', inputOf(request))}\n`,
  );

  app.post(
    '/api/v1/stacks/:stack/tofu/destroy',
    route('apply', 'Internal: delete the stack, if this state holds it', LOG_LINE, destroy),
    async (request, reply) =>
      `${await timed(services, 'apply', () => runChange(reply, services, 'apply', 'tofuDestroy', inputOf(request)))}\n`,
  );
}
