import type { FastifyReply } from 'fastify';
import { Type } from 'typebox';
import { notFound } from '../../../core/errors/encapi-error.ts';
import {
  ChangesetParams,
  ChangesetView,
  Explanation,
  GitCommitParams,
  HistoryEntry,
  HistoryFilter,
  Page,
  Redaction,
  RedactionBody,
  Revert,
  RevertBody,
} from '../../../core/schemas/history.ts';
import { Strict } from '../../../core/schemas/parts.ts';
import { CertnameParams } from '../../../core/schemas/records.ts';
import { printable } from '../../../core/text/display.ts';
import { listChangesets } from '../../store/history.ts';
import type { RevertTarget } from '../../usecases/revert.ts';
import { limitsOf } from '../callers.ts';
import { runChange, sendRead } from '../job-replies.ts';
import { sendSpool } from '../large-bodies.ts';
import { type App, routesTagged } from '../route-config.ts';
import type { Services } from '../services.ts';

const route = routesTagged('history');

export function historyRoutes(app: App, services: Services): void {
  const { db, classifier, jobs } = services;
  app.get(
    '/api/v1/history',
    route('history', 'List changes, newest first', Type.Array(HistoryEntry), { querystring: HistoryFilter }),
    ({ query }, reply) => sendRead(reply, jobs, 'history', query),
  );

  app.get(
    '/api/v1/changesets',
    route('history', 'List changesets, newest first', Type.Array(ChangesetView), { querystring: Page }),
    ({ query }) => listChangesets(db, query),
  );

  const revert = async (
    reply: FastifyReply,
    target: RevertTarget,
    options: RevertBody,
    name: string,
  ): Promise<void> => {
    const describe = (given?: string): string => [`Revert ${name}`, given].filter(Boolean).join(': ');
    return sendSpool(
      reply,
      await runChange(
        reply,
        services,
        'apply',
        'revert',
        { target, options, limits: limitsOf(reply.request, services) },
        describe,
      ),
    );
  };
  const reverting = { querystring: Strict({}), body: RevertBody };
  app.post(
    '/api/v1/changesets/:id/revert',
    route('full', 'Undo a changeset with a new one', Revert, { params: ChangesetParams, ...reverting }),
    ({ params: { id }, body }, reply) => revert(reply, { changeset: id }, body, `changeset ${id}`),
  );

  app.post(
    '/api/v1/git-commits/:sha/revert',
    route('full', 'Undo all changesets of a git commit with one new one', Revert, {
      params: GitCommitParams,
      ...reverting,
    }),
    ({ params: { sha }, body }, reply) => revert(reply, { gitCommit: sha }, body, `commit ${printable(sha)}`),
  );

  app.post(
    '/api/v1/redactions',
    route('full', 'Blank the earlier values of a key in all history, marks and gate results', Redaction, {
      querystring: Strict({}),
      body: RedactionBody,
    }),
    ({ body }, reply) => runChange(reply, services, body.dry_run ? 'plan' : 'apply', 'redact', body),
  );

  app.get(
    '/api/v1/nodes/:certname/explain',
    route('read', 'Say where each value of a node comes from', Explanation, {
      description: '`set_by` is history, so it is only there for a token that may read history.',
      params: CertnameParams,
    }),
    async (request, reply) => {
      const certname = await classifier.identify(request.params.certname);
      if (certname === undefined) throw notFound();
      const input = { certname, resolved: await classifier.resolve(certname) };
      return sendRead(reply, jobs, 'explain', input);
    },
  );
}
