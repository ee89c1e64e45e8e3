import type { IncomingMessage } from 'node:http';
import { Readable } from 'node:stream';
import type { FastifyReply, FastifyRequest } from 'fastify';
import type { TObject } from 'typebox';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { formatProblem, type Problem } from '../../core/errors/problem.ts';
import { HEADERS } from '../../core/schemas/headers.ts';
import { asciiOnly } from '../../core/text/display.ts';
import { nearestName } from '../../core/validate/suggestions.ts';
import { isJsonObject, type JsonObject } from '../../core/values/json.ts';
import { checkBody, parseBody } from '../json/request-body.ts';

const WARNINGS_SENT = 10;

/** In headers, because the Go clients take the body of a reply for their state. */
export function sendWarnings(reply: FastifyReply, warnings: Problem[]): void {
  if (warnings.length === 0) return;
  const texts = warnings.slice(0, WARNINGS_SENT).map((warning) => JSON.stringify(formatProblem(warning)));
  const all = [reply.getHeader(HEADERS.warning) ?? [], texts].flat().join(', ');
  reply.header(HEADERS.warning, asciiOnly(all));
}

/**
 * Go matches field names in any case and passes over those it does not know. A PUT replaces the record,
 * so passing over `parms` would clear the parameters: a field that looks misspelt is kept, so that validation refuses it.
 */
function asGoReadsIt(body: JsonObject, schema: TObject, reply: FastifyReply): JsonObject {
  const known = Object.keys(schema.properties);
  const entries = Object.entries(body).map(
    ([key, value]) => [known.includes(key.toLowerCase()) ? key.toLowerCase() : key, value] as const,
  );
  const isForeign = (key: string): boolean =>
    !known.includes(key) && !nearestName(key, known) && !/param|^env|^desc/i.test(key);
  const foreign = entries.filter(([key]) => isForeign(key));
  sendWarnings(
    reply,
    foreign.map(([key]) => ({ path: [key], message: 'unknown field, ignored' })),
  );
  return Object.fromEntries(entries.filter(([key]) => !isForeign(key)));
}

/** The bodies that the fast lane has read before it left their requests to the routes. */
export const BODIES_READ = new WeakMap<IncomingMessage, Buffer>();

/** A `preParsing` hook that gives such a body to its route. */
export async function replayBody({ raw }: FastifyRequest, _reply: FastifyReply, payload: Readable): Promise<Readable> {
  const body = BODIES_READ.get(raw);
  return body ? Readable.from(body) : payload;
}

/** Turns the bytes of a body into a value of the route's schema. Nothing is coerced. */
export async function readBody(request: FastifyRequest, reply: FastifyReply): Promise<void> {
  const { config, schema: schemas } = request.routeOptions;
  const schema = schemas?.body as TObject;
  const bytes = request.body as Buffer | undefined;
  let body = parseBody(bytes) ?? {};
  if (config.goBody && isJsonObject(body)) {
    const fields = asGoReadsIt(body, schema, reply);
    const isAbsent = (field: string): boolean =>
      fields[field] === '' ? field !== config.goBody?.mayBeEmpty : (fields[field] ?? null) === null;
    const absent = (schema.required ?? []).filter(isAbsent);
    if (config.goBody.missing && absent.length > 0) {
      const problems = absent.map((field: string) => ({ path: [field], message: 'is required' }));
      throw new EncapiError('bad_request', config.goBody.missing, problems);
    }
    body = fields;
  }
  checkBody(schema, body, bytes?.length);
  request.body = body;
}
