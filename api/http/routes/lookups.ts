import type { FastifyReply } from 'fastify';
import { Type } from 'typebox';
import type { EncForm } from '../../../core/classify/enc-document.ts';
import { EncapiError } from '../../../core/errors/encapi-error.ts';
import { LIMITS } from '../../../core/errors/limits.ts';
import { timeText } from '../../../core/match/known-facts.ts';
import { SentFacts } from '../../../core/schemas/facts.ts';
import { HEADERS } from '../../../core/schemas/headers.ts';
import { CertnameParams, MembersQuery, MembersView, NameParams } from '../../../core/schemas/records.ts';
import { asciiOnly } from '../../../core/text/display.ts';
import { checkBody, parseBody } from '../../json/request-body.ts';
import type { Answer } from '../../replica/classifier.ts';
import { digestOfBody, isFirstRequest, type SentBody } from '../../replica/lookup-facts.ts';
import { replayBody } from '../bodies.ts';
import { isProbe, presentedCompiler } from '../callers.ts';
import type { LookupLabel } from '../metrics.ts';
import { type App, routesTagged, textReply } from '../route-config.ts';
import type { Services } from '../services.ts';

export const ENC_CONTENT_TYPE = 'application/x-yaml';
const ENC_DOCUMENT = textReply('An ENC document', ENC_CONTENT_TYPE);
const route = routesTagged('lookups', { quiet: true, inMemory: true });

function markStale(reply: FastifyReply, staleMs: number | undefined): void {
  if (staleMs !== undefined) reply.header('age', Math.floor(staleMs / 1000));
}

function send(reply: FastifyReply, { document, source, group, staleMs, hasUnread }: Answer): LookupLabel {
  if (hasUnread) reply.header(HEADERS.unreadFacts, 1);
  markStale(reply, staleMs);
  if (source !== 'encapi') reply.header(HEADERS.source, source);
  if (group !== undefined) reply.header(HEADERS.group, asciiOnly(group));
  reply.header('content-type', ENC_CONTENT_TYPE).send(document);
  if (staleMs !== undefined) return 'stale';
  return source === 'encapi' ? 'found' : source;
}

function sentBody(bytes: Buffer | undefined): SentBody {
  const facts = parseBody(bytes) ?? {};
  checkBody(SentFacts, facts, bytes?.length);
  return { facts: facts as SentFacts, digest: digestOfBody(bytes ?? '') };
}

export function lookupRoutes(app: App, { classifier, follower, metrics }: Services): void {
  const answer = async (reply: FastifyReply, certname: string, form: EncForm, sent?: SentBody): Promise<void> => {
    const startedAt = metrics.startLookup();
    try {
      const probe = isProbe(reply.request);
      const asker = { isProbe: probe, compiler: presentedCompiler(reply.request) };
      const found = await classifier.lookUp(certname, form, asker, undefined, sent);
      if (probe) reply.header(HEADERS.revision, follower.records.position?.revision ?? 0);
      if (probe && follower.records.sentFields.length > 0) reply.header(HEADERS.readsFacts, 1);
      metrics.endLookup(send(reply, found), startedAt);
    } catch (error) {
      const code = error instanceof EncapiError ? error.code : undefined;
      // Being asked for more facts, or for those that a new host has yet to send, is a step of a run and no failure.
      const isStep = code === 'facts_needed' || (code === 'facts_unknown' && isFirstRequest(sent));
      if (!isStep) metrics.endLookup(code === 'not_found' ? 'not_found' : 'error', startedAt);
      throw error;
    }
    await reply;
  };

  app.get(
    '/cblr/svc/op/puppet/hostname/:certname',
    route('lookup', "Classify a node in Cobbler's wire form", ENC_DOCUMENT, { params: CertnameParams }),
    ({ params }, reply) => answer(reply, params.certname, 'wire'),
  );

  const querystring = Type.Object({
    class_params: Type.Optional(
      Type.Boolean({ description: 'Give `classes` as a map, also with the parameters that the node keeps back' }),
    ),
  });
  app.get(
    '/api/v1/nodes/:certname/enc',
    route('lookup', 'Classify a node for Puppet', ENC_DOCUMENT, { params: CertnameParams, querystring }),
    ({ params, query }, reply) => answer(reply, params.certname, query.class_params ? 'finalMap' : 'final'),
  );

  app.post(
    '/api/v1/nodes/:certname/enc',
    route('facts', 'Classify a node by the facts of this run', ENC_DOCUMENT, {
      description:
        'It answers 428 if `facts` or `trusted` lacks a path that rules read. The values become the last known ones.',
      params: CertnameParams,
      querystring,
      body: SentFacts,
      rawBody: true,
      bodyLimit: LIMITS.factBytes,
      preParsing: replayBody,
    }),
    ({ params, query, body }, reply) =>
      answer(reply, params.certname, query.class_params ? 'finalMap' : 'final', sentBody(body as Buffer | undefined)),
  );

  app.get(
    '/api/v1/roles/:name/members',
    route('lookup', 'List the nodes that get a role, from memory', MembersView, {
      description:
        'It answers 409 where hosts that are not listed could have the role, or nodes whose facts are not known.',
      params: NameParams,
      querystring: MembersQuery,
    }),
    async ({ params, query }, reply) => {
      // A tool may have written a member a moment ago, and would rather fail than miss it.
      if (isProbe(reply.request)) await follower.confirm();
      const { names, staleMs, factsSeenAt } = await classifier.members(params.name, query.environment);
      markStale(reply, staleMs);
      if (Number.isFinite(factsSeenAt)) reply.header(HEADERS.factsSeen, timeText(factsSeenAt));
      return { members: names };
    },
  );
}
