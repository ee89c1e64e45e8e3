import { Type } from 'typebox';
import { EncapiError, notFound } from '../../../core/faults.ts';
import { TESTING } from '../../../core/model.ts';
import { afterEndingOverride, afterLeavingTesting } from '../../../core/placement.ts';
import { FaultSchema, NoContent } from '../../../core/schemas/parts.ts';
import { CertnameParams, MoveBody, NodeBody, NodeFilter, NodeView } from '../../../core/schemas/records.ts';
import { nodeView } from '../../../core/views.ts';
import { nonconformingRows } from '../../estate-reports.ts';
import { deleteRecord, moveNode, placeNode, putNode } from '../../records.ts';
import type { Services } from '../../services.ts';
import { findRecord, listNodes } from '../../store/records.ts';
import { sendWarnings } from '../bodies.ts';
import { authorOf } from '../callers.ts';
import type { App } from '../route-config.ts';

const tags = ['nodes'];
const ofOneNode = { tags, params: CertnameParams, response: { 200: NodeView } };

export function nodeRoutes(app: App, { db, writer }: Services): void {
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
    async ({ query }, reply) => {
      const nodes = await listNodes(db, query);
      const after = nodes.length === query.limit && nodes.at(-1)?.certname;
      if (after) {
        const next = new URLSearchParams({ ...query, limit: String(query.limit), after });
        reply.header('link', `<?${next}>; rel="next"`);
      }
      return nodes.map(nodeView);
    },
  );

  app.get(
    '/api/v1/nodes/:certname',
    { config: { access: 'read' }, schema: { ...ofOneNode, summary: 'Get a node' } },
    async ({ params }) => {
      const node = await findRecord(db, 'nodes', params.certname);
      if (!node) throw notFound();
      return nodeView(node);
    },
  );

  app.put(
    '/api/v1/nodes/:certname',
    {
      config: { access: 'full', goBody: { missing: 'role and environment are required' } },
      schema: {
        ...ofOneNode,
        summary: 'Create or replace a node',
        description: '`classes`, when left out, is kept.',
        body: NodeBody,
      },
    },
    async (request, reply) => {
      const { record, warnings } = await writer.transaction(authorOf(request), (tx) =>
        putNode(tx, request.params.certname, request.body),
      );
      sendWarnings(reply, warnings);
      return nodeView(record);
    },
  );

  app.delete(
    '/api/v1/nodes/:certname',
    { config: { access: 'full' }, schema: { ...ofOneNode, summary: 'Delete a node', response: { 204: NoContent } } },
    async (request, reply) => {
      await writer.transaction(authorOf(request), (tx) => deleteRecord(tx, 'nodes', request.params.certname));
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
        description: 'A move to `testing`, or any move with `for`, is an override: applies leave it in place.',
        body: MoveBody,
      },
    },
    async (request) => {
      const { caller, params, body } = request;
      if (caller?.scope !== 'full' && body.environment !== TESTING) {
        throw new EncapiError('forbidden', 'token may only set environment to testing');
      }
      const author = authorOf(request);
      const message = author.message ?? body.reason?.replaceAll('\0', '');
      return nodeView(await writer.transaction({ ...author, message }, (tx) => moveNode(tx, params.certname, body)));
    },
  );

  for (const [ending, access, summary, place] of [
    ['testing', 'testing', 'Return a node from `testing`', afterLeavingTesting],
    ['override', 'full', 'End any override early', afterEndingOverride],
  ] as const) {
    app.delete(
      `/api/v1/nodes/:certname/environment/${ending}`,
      { config: { access }, schema: { ...ofOneNode, summary } },
      async (request) =>
        nodeView(await writer.transaction(authorOf(request), (tx) => placeNode(tx, request.params.certname, place))),
    );
  }

  app.get(
    '/api/v1/nonconforming',
    {
      config: { access: 'read' },
      schema: {
        tags,
        summary: 'List stored rows that a write would refuse',
        response: { 200: Type.Array(FaultSchema) },
      },
    },
    () => nonconformingRows(db),
  );
}
