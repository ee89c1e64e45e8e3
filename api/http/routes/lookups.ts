import type { FastifyReply, FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import type { EncForm } from '../../../core/classify/enc-document.ts';
import { EncapiError } from '../../../core/errors/encapi-error.ts';
import { HEADERS } from '../../../core/schemas/headers.ts';
import { CertnameParams, MembersQuery, MembersView, NameParams } from '../../../core/schemas/records.ts';
import { asciiOnly } from '../../../core/text/display.ts';
import type { Answer } from '../../replica/classifier.ts';
import { isProbe } from '../callers.ts';
import type { LookupLabel } from '../metrics.ts';
import type { App } from '../route-config.ts';
import type { Services } from '../services.ts';

export const ENC_CONTENT_TYPE = 'application/x-yaml';
const config = { access: 'read', quiet: true, inMemory: true } as const;
const response = {
  200: { description: 'An ENC document', content: { [ENC_CONTENT_TYPE]: { schema: Type.String() } } },
};

function markStale(reply: FastifyReply, staleMs: number | undefined): void {
  if (staleMs !== undefined) reply.header('age', Math.floor(staleMs / 1000));
}

function send(reply: FastifyReply, { document, source, group, staleMs }: Answer): LookupLabel {
  markStale(reply, staleMs);
  if (source !== 'encapi') reply.header(HEADERS.source, source);
  if (group !== undefined) reply.header(HEADERS.group, asciiOnly(group));
  reply.header('content-type', ENC_CONTENT_TYPE).send(document);
  if (staleMs !== undefined) return 'stale';
  return source === 'encapi' ? 'found' : source;
}

export function lookupRoutes(app: App, { classifier, follower, metrics }: Services): void {
  const answer = async (
    request: FastifyRequest,
    reply: FastifyReply,
    certname: string,
    form: EncForm,
  ): Promise<void> => {
    const startedAt = metrics.startLookup();
    try {
      const probe = isProbe(request);
      const found = await classifier.lookUp(certname, form, probe);
      if (probe) reply.header(HEADERS.revision, follower.records.position?.revision ?? 0);
      metrics.endLookup(send(reply, found), startedAt);
    } catch (error) {
      metrics.endLookup(error instanceof EncapiError && error.code === 'not_found' ? 'not_found' : 'error', startedAt);
      throw error;
    }
    await reply;
  };

  app.get(
    '/cblr/svc/op/puppet/hostname/:certname',
    {
      config,
      schema: {
        tags: ['lookups'],
        summary: "Classify a node in Cobbler's wire form",
        params: CertnameParams,
        response,
      },
    },
    (request, reply) => answer(request, reply, request.params.certname, 'wire'),
  );

  const querystring = Type.Object({
    class_params: Type.Optional(Type.Boolean({ description: 'Give `classes` as a map with class parameters' })),
  });
  app.get(
    '/api/v1/nodes/:certname/enc',
    {
      config,
      schema: {
        tags: ['lookups'],
        summary: 'Classify a node for Puppet',
        params: CertnameParams,
        querystring,
        response,
      },
    },
    (request, reply) =>
      answer(request, reply, request.params.certname, request.query.class_params ? 'finalMap' : 'final'),
  );

  app.get(
    '/api/v1/roles/:name/members',
    {
      config,
      schema: {
        tags: ['lookups'],
        summary: 'List the nodes that get a role, from memory',
        description: 'It answers 409 where hosts that are not listed could have the role.',
        params: NameParams,
        querystring: MembersQuery,
        response: { 200: MembersView },
      },
    },
    async ({ params, query }, reply) => {
      const { names, staleMs } = await classifier.members(params.name, query.environment);
      markStale(reply, staleMs);
      return { members: names };
    },
  );
}
