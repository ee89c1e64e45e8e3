import type { IncomingMessage } from 'node:http';
import { isIP } from 'node:net';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { EncapiError, refusal } from '../../core/errors/encapi-error.ts';
import { Problems } from '../../core/errors/problem.ts';
import type { Shown } from '../../core/model/secrets.ts';
import { HEADERS } from '../../core/schemas/headers.ts';
import { checkText } from '../../core/validate/values.ts';
import { readsAll, stacksOf } from '../access/permissions.ts';
import type { Author } from '../store/transactions.ts';
import { shownTo } from '../usecases/reader.ts';
import type { WriteLimits } from '../usecases/write-limits.ts';
import type { WriteRequest } from '../usecases/writer.ts';
import type { Services } from './services.ts';

export function presentedToken({ headers }: Pick<IncomingMessage, 'headers'>): string | undefined {
  if (headers.authorization?.startsWith('Bearer ')) return headers.authorization.slice('Bearer '.length);
  return typeof headers.token === 'string' ? headers.token : undefined;
}

/** The host name of the compiler, if the lookup gives one. */
export function presentedCompiler({ headers }: Pick<IncomingMessage, 'headers'>): string | undefined {
  return headers[HEADERS.compiler] as string | undefined;
}

/**
 * Whether a lookup comes from a tool or a person, and so does not count as the node asking.
 * A browser sends the second header when someone opens a URL, and no client of Puppet's does.
 */
export function isProbe({ headers }: Pick<IncomingMessage, 'headers'>): boolean {
  return HEADERS.probe in headers || 'upgrade-insecure-requests' in headers;
}

function headerText(request: FastifyRequest, name: string): string | undefined {
  const value = request.headers[name];
  if (typeof value !== 'string') return undefined;
  let text: string;
  try {
    text = decodeURIComponent(value);
  } catch {
    throw new EncapiError('bad_request', `the header ${name} must be percent-encoded`);
  }
  const problems = new Problems();
  checkText(text, [name], problems);
  if (problems.errors.length > 0) throw refusal('bad_request', problems.errors);
  return text;
}

export function authorOf(request: FastifyRequest): Author {
  // The history keeps no text of an unknown caller, and a proxy may pass on any text as the address.
  if (!request.caller) return { actor: isIP(request.ip) ? request.ip : 'unknown', via: 'anonymous' };
  const { actor, via } = request.caller;
  return { actor, via, message: headerText(request, HEADERS.message), gitCommit: headerText(request, HEADERS.commit) };
}

/** `describe` may replace the message that the client gave for the history. */
export function writeOf(reply: FastifyReply, describe = (given?: string): string | undefined => given): WriteRequest {
  const author = authorOf(reply.request);
  const abandoned = new AbortController();
  if (reply.raw.closed) abandoned.abort();
  else reply.raw.once('close', () => abandoned.abort());
  return { author: { ...author, message: describe(author.message) }, abandoned: abandoned.signal };
}

export function limitsOf({ caller }: FastifyRequest, { settings }: Services): WriteLimits {
  return { tokenStacks: stacksOf(caller), areLookupsOpen: !settings.requireReadToken };
}

/** Gives a record as the caller may see it. */
export function shownFor({ caller }: FastifyRequest, { db }: Services): Promise<Shown> {
  return shownTo(db, { readsAll: readsAll(caller) });
}

/** The key by which heavy requests are queued: the actor, or without a token the address. */
export function callerKey({ caller, ip }: FastifyRequest): string {
  return caller ? `${caller.via} ${caller.actor}` : ip;
}
