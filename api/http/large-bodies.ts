import { Readable } from 'node:stream';
import { finished } from 'node:stream/promises';
import { setImmediate } from 'node:timers/promises';
import type { FastifyReply, FastifyRequest } from 'fastify';
import pLimit from 'p-limit';
import { EncapiError } from '../../core/errors/encapi-error.ts';
import { LIMITS } from '../../core/errors/limits.ts';
import { DesiredSetMeter } from '../../core/validate/json-size.ts';
import { mostValuesInStack } from '../../io/memory.ts';
import { Lane } from '../jobs/lane.ts';
import { openSpool, type Spool } from '../jobs/spool.ts';
import { callerKey } from './callers.ts';

// Limits for large request bodies, and streaming for large replies, so that neither fills the memory.

const LARGE_BODIES_AT_ONCE = 2;
/** A body this short can pass no limit. */
const HARMLESS_BYTES = 16 * 1024;
const WAITING_PER_CALLER = 64;

type Meter = (request: FastifyRequest, reply: FastifyReply, body: Readable) => Promise<Readable>;

/** Resolves when the request has a place in the lane, which it keeps until its reply has ended. */
function admit(lane: Lane, request: FastifyRequest, reply: FastifyReply): Promise<void> {
  return new Promise((resolve, reject) => {
    const hold = (): Promise<void> => {
      resolve();
      return finished(reply.raw).catch(() => {});
    };
    lane.run(callerKey(request), hold).catch(reject);
  });
}

/**
 * The options of a route that takes a desired set, or a body as large. It refuses one past the limits without keeping it,
 * and reads only a few large ones into memory at a time.
 */
export function takingDesiredSets(bodyLimit: number = LIMITS.stackBodyBytes): { bodyLimit: number; preParsing: Meter } {
  const lane = new Lane(LARGE_BODIES_AT_ONCE, WAITING_PER_CALLER);
  async function* metered(request: FastifyRequest, reply: FastifyReply, body: Readable): AsyncGenerator<Buffer> {
    const meter = new DesiredSetMeter(mostValuesInStack());
    let bytes = 0;
    let admitted = false;
    let excess: string | undefined;
    for await (const chunk of body.iterator({ destroyOnReturn: false })) {
      bytes += chunk.length;
      excess ??= meter.add(chunk);
      // The rest of a refused body is read and dropped, because a client that is still sending would miss the reply.
      if (excess && bytes > LIMITS.stackBodyBytes) break;
      if (excess) continue;
      if (bytes > LIMITS.bodyBytes && !admitted) await admit(lane, request, reply);
      admitted = bytes > LIMITS.bodyBytes;
      yield chunk;
    }
    if (excess) throw new EncapiError('too_large', excess);
  }
  // Fastify stops listening once a body is past its limit in bytes, and an error with no listener ends the process.
  const preParsing: Meter = async (request, reply, body) =>
    Number(request.headers['content-length']) <= HARMLESS_BYTES
      ? body
      : Readable.from(metered(request, reply, body), { objectMode: false }).on('error', () => {});
  return { bodyLimit, preParsing };
}

/** All long replies together send one chunk in each turn of the event loop, so that lookups wait for one at most. */
const oneChunkAtATime = pLimit(1);

async function* inTurns(chunks: AsyncIterable<string | Buffer>): AsyncGenerator<string | Buffer> {
  for await (const chunk of chunks) {
    await oneChunkAtATime(() => setImmediate());
    yield chunk;
  }
}

export function sendJsonStream(reply: FastifyReply, chunks: AsyncIterable<string | Buffer>): FastifyReply {
  // A client that has stopped reading must not hold the reply for ever. Its time starts now, however long the route took.
  reply.raw.setTimeout(reply.server.server.timeout, () => reply.raw.destroy());
  return reply.type('application/json; charset=utf-8').send(Readable.from(inTurns(chunks), { objectMode: false }));
}

export function sendSpool(reply: FastifyReply, spooled: Spool): FastifyReply {
  return sendJsonStream(reply.header('content-length', spooled.bytes), openSpool(spooled));
}
