import type { Readable } from 'node:stream';
import { buffer, json } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createGunzip, createGzip } from 'node:zlib';
import { inChunks, type Sequence } from '../json/stream.ts';

/**
 * A finished JSON reply, compressed. It is made at the pace of the database and sent at the pace of the client,
 * so a slow client holds neither a connection to Postgres nor much memory, and a failure gets its own status.
 */
export interface Spool {
  gzipped: Uint8Array;
  bytes: number;
}

export async function spool(pieces: Sequence<string>): Promise<Spool> {
  const gzip = createGzip({ level: 1 });
  const [gzipped] = await Promise.all([buffer(gzip), pipeline(inChunks(pieces), gzip)]);
  return { gzipped, bytes: gzip.bytesWritten };
}

export function openSpool({ gzipped }: Spool): Readable {
  return createGunzip({ chunkSize: 64 * 1024 }).end(gzipped);
}

export function parseSpool<Value>(spooled: Spool): Promise<Value> {
  return json(openSpool(spooled)) as Promise<Value>;
}
