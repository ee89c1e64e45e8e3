import type { FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import { KEPT_NODE_FIELDS } from '../../../core/codec/put.ts';
import { nodeView } from '../../../core/codec/views.ts';
import { EncapiError } from '../../../core/errors/encapi-error.ts';
import { NO_VALUES } from '../../../core/model/declarations.ts';
import { afterEndingOverride, afterLeavingTesting, TESTING } from '../../../core/model/placement.ts';
import type { Node } from '../../../core/model/records.ts';
import { NoContent, ProblemSchema } from '../../../core/schemas/parts.ts';
import { CertnameParams, MoveBody, NodeBody, NodeFilter, NodeView } from '../../../core/schemas/records.ts';
import { withQuery } from '../../../core/text/urls.ts';
import { stacksOf } from '../../access/permissions.ts';
import { cutDeepValues } from '../../json/request-body.ts';
import { getRecord } from '../../store/records.ts';
import { SMALL_REQUEST } from '../../store/stacks.ts';
import { moveNode, placeNode } from '../../usecases/overrides.ts';
import { deleteNode, putNode, ROLE_AND_ENVIRONMENT_REQUIRED } from '../../usecases/records.ts';
import { sendWarnings } from '../bodies.ts';
import { limitsOf, shownFor, writeOf } from '../callers.ts';
import { runChange, runRead, sendRead } from '../job-replies.ts';
import { sendSpool } from '../large-bodies.ts';
import { type App, routesTagged } from '../route-config.ts';
import type { Services } from '../services.ts';

const KEPT_FIELDS = KEPT_NODE_FIELDS.map((field) => `\`${field}\``);
const route = routesTagged('nodes');
const oneRoute = routesTagged('nodes', { params: CertnameParams });

export function nodeRoutes(app: App, services: Services): void {
  const { db, writer, recorder, jobs, settings } = services;
  /** A token that only moves nodes may not read, so where reads need a token it sees only the role and environment. */
  const movedView = async (request: FastifyRequest, node: Node): Promise<NodeView> =>
    nodeView(
      request.caller?.scope === 'full' || !settings.requireReadToken
        ? (await shownFor(request, services))(node)
        : { ...node, ...NO_VALUES, not_secret: undefined, stack: null },
    );

  app.get(
    '/api/v1/nodes',
    route('read', 'List nodes, with filters and paging', Type.Array(NodeView), {
      description: 'With `limit`, a `Link` header names the next page while there may be one.',
      querystring: NodeFilter,
    }),
    async (request, reply) => {
      const { next: after, ...nodes } = await runRead(request, jobs, 'listNodes', request.query);
      if (after) reply.header('link', `<${withQuery('', { ...request.query, after })}>; rel="next"`);
      return sendSpool(reply, nodes);
    },
  );

  app.get('/api/v1/nodes/:certname', oneRoute('read', 'Get a node', NodeView), async (request) =>
    nodeView((await shownFor(request, services))(await getRecord(db, 'node', request.params.certname))),
  );

  app.put(
    '/api/v1/nodes/:certname',
    oneRoute('node', 'Create or replace a node', NodeView, {
      description: `These are kept when they are left out: ${KEPT_FIELDS.join(', ')}. The role may be empty only if it is so already.`,
      body: NodeBody,
      goBody: { missing: ROLE_AND_ENVIRONMENT_REQUIRED, mayBeEmpty: 'role' },
    }),
    async (request, reply) => {
      const {
        params: { certname },
        body,
        headers,
      } = request;
      const limits = limitsOf(request, services);
      await recorder.flushUnlisted();
      const { record, warnings } = await (Number(headers['content-length']) <= SMALL_REQUEST.bodyBytes
        ? writer.transaction(writeOf(reply), (tx) => putNode(tx, certname, body, limits))
        : runChange(reply, services, 'apply', 'putNode', { certname, body: cutDeepValues(body), limits }));
      sendWarnings(reply, warnings);
      return record;
    },
  );

  app.delete('/api/v1/nodes/:certname', oneRoute('node', 'Delete a node', NoContent), async (request, reply) => {
    const { certname } = request.params;
    await writer.transaction(writeOf(reply), (tx) => deleteNode(tx, certname, stacksOf(request.caller)));
    return reply.code(204).send(null);
  });

  app.put(
    '/api/v1/nodes/:certname/environment',
    oneRoute('move', 'Move a node to an environment', NodeView, {
      description:
        'A move to `testing`, or any move with `for`, is an override: applies leave it in place. ' +
        'With `for`, an environment that does not exist is created, and goes when no node is in it any more.',
      body: MoveBody,
      goBody: { missing: 'environment is required' },
    }),
    async (request, reply) => {
      const { caller, params, body } = request;
      if (caller?.scope === 'testing' && body.environment !== TESTING) {
        throw new EncapiError('forbidden', 'token may only set environment to testing');
      }
      if (caller?.scope === 'override' && typeof body.for !== 'string') {
        throw new EncapiError('forbidden', 'token may only make overrides that end; give `for`, such as 2h');
      }
      services.classifier.refuseUnlessCurrent(params.certname);
      const write = writeOf(reply, (given) => given ?? body.reason?.replaceAll('\0', ''));
      const { record, warnings } = await writer.transaction(write, (tx) => moveNode(tx, caller, params.certname, body));
      sendWarnings(reply, warnings);
      return movedView(request, record);
    },
  );

  for (const [ending, access, summary, place] of [
    ['testing', 'testing', 'Return a node from `testing`', afterLeavingTesting],
    ['override', 'override', 'End an override early', afterEndingOverride],
  ] as const) {
    const url = `/api/v1/nodes/:certname/environment/${ending}`;
    app.delete(url, oneRoute(access, summary, NodeView), async (request, reply) => {
      const { caller, params } = request;
      const node = await writer.transaction(writeOf(reply), (tx) => placeNode(tx, caller, params.certname, place));
      return movedView(request, node);
    });
  }

  app.get(
    '/api/v1/nonconforming',
    route('read', 'List stored rows that a write would refuse', Type.Array(ProblemSchema)),
    (_, reply) => sendRead(reply, jobs, 'nonconforming', {}),
  );
}
