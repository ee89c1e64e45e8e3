import { Type } from 'typebox';
import { notFound } from '../../../core/errors/encapi-error.ts';
import {
  ChangesetParams,
  ChangesetView,
  Explanation,
  HistoryEntry,
  HistoryFilter,
  Page,
  Redaction,
  RedactionBody,
  Revert,
} from '../../../core/schemas/history.ts';
import { Strict, Unset } from '../../../core/schemas/parts.ts';
import { CertnameParams } from '../../../core/schemas/records.ts';
import { seesHistory } from '../../access/permissions.ts';
import { listChangesets } from '../../store/history.ts';
import { callerKey, presentedToken, writeOf } from '../callers.ts';
import { sendSpool } from '../large-bodies.ts';
import type { App } from '../route-config.ts';
import type { Services } from '../services.ts';

const tags = ['history'];

export function historyRoutes(app: App, { db, writer, authenticator, classifier, jobs }: Services): void {
  app.get(
    '/api/v1/history',
    {
      config: { access: 'history' },
      schema: {
        tags,
        summary: 'List changes, newest first',
        querystring: HistoryFilter,
        response: { 200: Type.Array(HistoryEntry) },
      },
    },
    async (request, reply) => sendSpool(reply, await jobs.read(callerKey(request), 'history', request.query)),
  );

  app.get(
    '/api/v1/changesets',
    {
      config: { access: 'history' },
      schema: {
        tags,
        summary: 'List changesets, newest first',
        querystring: Page,
        response: { 200: Type.Array(ChangesetView) },
      },
    },
    ({ query }) => listChangesets(db, query),
  );

  app.post(
    '/api/v1/changesets/:id/revert',
    {
      config: { access: 'full' },
      schema: {
        tags,
        summary: 'Undo a changeset with a new one',
        params: ChangesetParams,
        querystring: Strict({}),
        body: Strict({ dry_run: Unset(Type.Boolean()), allow_mass_change: Unset(Type.Boolean()) }),
        response: { 200: Revert },
      },
    },
    async (request, reply) => {
      const {
        params: { id },
        body,
      } = request;
      const { author, abandoned } = writeOf(reply, (given) =>
        [`Revert changeset ${id}`, given].filter(Boolean).join(': '),
      );
      const input = { id, author, preview: body.dry_run === true, allowMassChange: body.allow_mass_change === true };
      return sendSpool(reply, await writer.write(() => jobs.write(callerKey(request), 'revert', input, abandoned)));
    },
  );

  app.post(
    '/api/v1/redactions',
    {
      config: { access: 'full' },
      schema: {
        tags,
        summary: 'Blank the earlier values of a key in all history, marks and gate results',
        querystring: Strict({}),
        body: RedactionBody,
        response: { 200: Redaction },
      },
    },
    (request, reply) => {
      const [caller, { body }] = [callerKey(request), request];
      if (body.dry_run) return jobs.plan(caller, 'planRedaction', body);
      const { author, abandoned } = writeOf(reply);
      return writer.write(() => jobs.write(caller, 'redact', { ...body, author }, abandoned));
    },
  );

  app.get(
    '/api/v1/nodes/:certname/explain',
    {
      config: { access: 'read' },
      schema: {
        tags,
        summary: 'Say where each value of a node comes from',
        description: '`set_by` is history, so it is only there for a token that may read history.',
        params: CertnameParams,
        response: { 200: Explanation },
      },
    },
    async (request, reply) => {
      const caller = request.caller ?? (await authenticator.recognize(presentedToken(request), request.ip));
      const certname = await classifier.identify(request.params.certname);
      if (certname === undefined) throw notFound();
      const input = { certname, resolved: await classifier.resolve(certname), withAuthors: seesHistory(caller) };
      return sendSpool(reply, await jobs.read(callerKey(request), 'explain', input));
    },
  );
}
