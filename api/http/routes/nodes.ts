import type { FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import { KEPT_NODE_FIELDS } from '../../../core/codec/put.ts';
import { nodeView } from '../../../core/codec/views.ts';
import { EncapiError, notFound } from '../../../core/errors/encapi-error.ts';
import { NO_VALUES } from '../../../core/model/declarations.ts';
import { afterEndingOverride, afterLeavingTesting, TESTING } from '../../../core/model/placement.ts';
import type { Node } from '../../../core/model/records.ts';
import { NoContent, ProblemSchema } from '../../../core/schemas/parts.ts';
import { CertnameParams, MoveBody, NodeBody, NodeFilter, NodeView } from '../../../core/schemas/records.ts';
import { withQuery } from '../../../core/text/urls.ts';
import { stackOf } from '../../access/permissions.ts';
import { findRecord } from '../../store/records.ts';
import { moveNode, placeNode } from '../../usecases/overrides.ts';
import { deleteNode, putNode, ROLE_AND_ENVIRONMENT_REQUIRED } from '../../usecases/records.ts';
import { sendWarnings } from '../bodies.ts';
import { callerKey, writeOf } from '../callers.ts';
import { sendSpool } from '../large-bodies.ts';
import type { App } from '../route-config.ts';
import type { Services } from '../services.ts';

const tags = ['nodes'];
const KEPT_FIELDS = KEPT_NODE_FIELDS.map((field) => `\`${field}\``);
const ofOneNode = { tags, params: CertnameParams, response: { 200: NodeView } };

export function nodeRoutes(app: App, { db, writer, jobs, follower, settings }: Services): void {
  /** A `testing` token may not read, so where reads need a token it sees only the node's role and environment. */
  const movedView = ({ caller }: FastifyRequest, node: Node): NodeView =>
    nodeView(caller?.scope === 'full' || !settings.requireReadToken ? node : { ...node, ...NO_VALUES, stack: null });

  app.get(
    '/api/v1/nodes',
    {
      config: { access: 'read' },
      schema: {
        tags,
        summary: 'List nodes, with filters and paging',
        description: 'With `limit`, a `Link` header names the next page while there may be one.',
        querystring: NodeFilter,
        response: { 200: Type.Array(NodeView) },
      },
    },
    async (request, reply) => {
      const { query } = request;
      const { next: after, ...nodes } = await jobs.read(callerKey(request), 'listNodes', query);
      if (after) {
        reply.header('link', `<${withQuery('', { ...query, after })}>; rel="next"`);
      }
      return sendSpool(reply, nodes);
    },
  );

  app.get(
    '/api/v1/nodes/:certname',
    { config: { access: 'read' }, schema: { ...ofOneNode, summary: 'Get a node' } },
    async ({ params }) => {
      const node = await findRecord(db, 'node', params.certname);
      if (!node) throw notFound();
      return nodeView(node);
    },
  );

  app.put(
    '/api/v1/nodes/:certname',
    {
      config: { access: 'node', goBody: { missing: ROLE_AND_ENVIRONMENT_REQUIRED, mayBeEmpty: 'role' } },
      schema: {
        ...ofOneNode,
        summary: 'Create or replace a node',
        description: `These are kept when they are left out: ${KEPT_FIELDS.join(', ')}. The role may be empty only if it is so already.`,
        body: NodeBody,
      },
    },
    async (request, reply) => {
      const { record, warnings } = await writer.transaction(writeOf(reply), (tx) =>
        putNode(tx, request.params.certname, request.body, stackOf(request.caller)),
      );
      sendWarnings(reply, warnings);
      return nodeView(record);
    },
  );

  app.delete(
    '/api/v1/nodes/:certname',
    { config: { access: 'node' }, schema: { ...ofOneNode, summary: 'Delete a node', response: { 204: NoContent } } },
    async (request, reply) => {
      const { certname } = request.params;
      await writer.transaction(writeOf(reply), (tx) =>
        deleteNode(
          tx,
          certname,
          follower.records.retainedNodes.get(certname)?.node.toRecord(),
          stackOf(request.caller),
        ),
      );
      return reply.code(204).send(null);
    },
  );

  app.put(
    '/api/v1/nodes/:certname/environment',
    {
      config: { access: 'testing', goBody: { missing: 'environment is required' } },
      schema: {
        ...ofOneNode,
        summary: 'Move a node to an environment',
        description:
          'A move to `testing`, or any move with `for`, is an override: applies leave it in place. ' +
          'With `for`, an environment that does not exist is created, and goes when no node is in it any more.',
        body: MoveBody,
      },
    },
    async (request, reply) => {
      const { caller, params, body } = request;
      if (caller?.scope !== 'full' && body.environment !== TESTING) {
        throw new EncapiError('forbidden', 'token may only set environment to testing');
      }
      const write = writeOf(reply, (given) => given ?? body.reason?.replaceAll('\0', ''));
      const { record, warnings } = await writer.transaction(write, (tx) => moveNode(tx, caller, params.certname, body));
      sendWarnings(reply, warnings);
      return movedView(request, record);
    },
  );

  for (const [ending, access, summary, place] of [
    ['testing', 'testing', 'Return a node from `testing`', afterLeavingTesting],
    ['override', 'full', 'End any override early', afterEndingOverride],
  ] as const) {
    app.delete(
      `/api/v1/nodes/:certname/environment/${ending}`,
      { config: { access }, schema: { ...ofOneNode, summary } },
      async (request, reply) =>
        movedView(
          request,
          await writer.transaction(writeOf(reply), (tx) =>
            placeNode(tx, request.caller, request.params.certname, place),
          ),
        ),
    );
  }

  app.get(
    '/api/v1/nonconforming',
    {
      config: { access: 'read' },
      schema: {
        tags,
        summary: 'List stored rows that a write would refuse',
        response: { 200: Type.Array(ProblemSchema) },
      },
    },
    async (request, reply) => sendSpool(reply, await jobs.read(callerKey(request), 'nonconforming', {})),
  );
}
