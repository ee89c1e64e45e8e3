import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { TypeBoxTypeProvider } from '@fastify/type-provider-typebox';
import type { FastifyBaseLogger, FastifyContextConfig, FastifyInstance, RouteShorthandOptions } from 'fastify';
import { type TSchema, Type } from 'typebox';
import { NoContent } from '../../core/schemas/parts.ts';
import type { Access, Caller } from '../access/permissions.ts';

// What a route declares. route-hooks.ts acts on its `config`.

declare module 'fastify' {
  interface FastifyContextConfig {
    /** A route without it fails at start-up. */
    access?: Access;
    /** Too frequent to log. */
    quiet?: boolean;
    /** The handler gets the body as bytes. */
    rawBody?: boolean;
    /**
     * A route of the Go encapi, which takes bodies as Go does. `missing` is its text for a required field
     * that is left out, or that is empty and not `mayBeEmpty`.
     */
    goBody?: { missing?: string; mayBeEmpty?: string };
    /** A client that accepts only `text/plain` gets errors as text, because a shell script cannot read JSON. */
    textErrors?: boolean;
    /** The route also answers while the database is away. */
    inMemory?: boolean;
  }
  interface FastifyRequest {
    caller: Caller | undefined;
  }
}

export type App = FastifyInstance<Server, IncomingMessage, ServerResponse, FastifyBaseLogger, TypeBoxTypeProvider>;

type RequestPart = 'params' | 'querystring' | 'body';
type Details = FastifyContextConfig &
  Pick<RouteShorthandOptions, 'bodyLimit' | 'preParsing'> &
  Partial<Record<RequestPart, TSchema> & { description: string; consumes: string[] }>;
type Options<Given, Reply> = {
  schema: Pick<Given, keyof Given & RequestPart> & { response: Record<200 | 204, Reply> };
};
type Route<Shared> = <Reply, Own extends Details = object>(
  access: Access,
  summary: string,
  reply: Reply,
  details?: Own,
) => Options<Shared & Own, Reply>;

/** Gives the function that makes Fastify's options for each route with this tag. All of them have the `shared` details. */
export function routesTagged<Shared extends Details = object>(tag: string, shared?: Shared): Route<Shared> {
  return (access, summary, reply, details) => {
    const { bodyLimit, preParsing, params, querystring, body, description, consumes, ...config } = {
      ...shared,
      ...details,
    };
    const response = { [reply === NoContent ? 204 : 200]: reply };
    const parts = Object.entries({ description, consumes, params, querystring, body }).filter(([, part]) => part);
    const schema = { tags: [tag], summary, ...Object.fromEntries(parts), response };
    return { bodyLimit, preParsing, config: { ...config, access }, schema } as never;
  };
}

export function textReply(description: string, contentType = 'text/plain'): object {
  return { description, content: { [contentType]: { schema: Type.String() } } };
}
