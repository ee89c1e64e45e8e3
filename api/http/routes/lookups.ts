import type { FastifyReply, FastifyRequest } from 'fastify';
import { Type } from 'typebox';
import type { EncForm } from '../../../core/enc-document.ts';
import { EncapiError } from '../../../core/faults.ts';
import { HEADERS } from '../../../core/model.ts';
import { CertnameParams } from '../../../core/schemas/records.ts';
import type { Answer } from '../../lookup/classifier.ts';
import type { LookupOutcome } from '../../metrics.ts';
import type { Services } from '../../services.ts';
import type { App } from '../route-config.ts';

const YAML = 'application/x-yaml';
const config = { access: 'read', quiet: true, inMemory: true } as const;
const response = { 200: { description: 'An ENC document', content: { [YAML]: { schema: Type.String() } } } };

function send(reply: FastifyReply, { document, source, staleMs }: Answer): LookupOutcome {
  if (staleMs !== undefined) reply.header('age', Math.floor(staleMs / 1000));
  if (source === 'fallback') reply.header(HEADERS.source, source);
  reply.header('content-type', YAML).send(document);
  if (source === 'fallback') return source;
  return staleMs === undefined ? 'found' : 'stale';
}

export function lookupRoutes(app: App, { classifier, metrics }: Services): void {
  const answer = (request: FastifyRequest, reply: FastifyReply, certname: string, form: EncForm): void => {
    const startedAt = metrics.startLookup();
    const fail = (error: unknown): void => {
      metrics.endLookup(error instanceof EncapiError && error.code === 'not_found' ? 'not_found' : 'error', startedAt);
      reply.send(error);
    };
    try {
      const found = classifier.lookUp(certname, form, HEADERS.probe in request.headers);
      if (found instanceof Promise) found.then((late) => metrics.endLookup(send(reply, late), startedAt), fail);
      else metrics.endLookup(send(reply, found), startedAt);
    } catch (error) {
      fail(error);
    }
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
}
