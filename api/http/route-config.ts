import type { TypeBoxTypeProvider } from '@fastify/type-provider-typebox';
import type {
  FastifyBaseLogger,
  FastifyInstance,
  RawReplyDefaultExpression,
  RawRequestDefaultExpression,
  RawServerDefault,
} from 'fastify';
import type { Access, Caller } from '../access/permissions.ts';

// What a route can declare in its `config`. route-hooks.ts acts on it.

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

export type App = FastifyInstance<
  RawServerDefault,
  RawRequestDefaultExpression,
  RawReplyDefaultExpression,
  FastifyBaseLogger,
  TypeBoxTypeProvider
>;
