import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import {
  createSecureServer,
  createServer,
  type Http2SecureServer,
  type IncomingHttpHeaders,
  type ServerHttp2Stream,
} from 'node:http2';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TLSSocket } from 'node:tls';
import { messageOf } from '../../core/errors/message.ts';
import { localhostCertificate } from './certificate.ts';

// The handshake of a tofu plugin, and its calls. Each is a gRPC call with one request and one reply: an HTTP/2 stream whose
// body is a flag, a length and the message. tofu starts the provider three times for a plan, and loading a library for gRPC
// would take most of that time.

export interface Plugin {
  /** By the path of the call. */
  calls: Map<string, (request: Uint8Array) => Promise<Uint8Array>>;
  /** The last work of the process. tofu waits for it, but shows no failure. */
  end: () => Promise<void>;
}

const MAGIC_COOKIE = 'd602bf8f470bc67ca7faa0386276bbdd4330efaf76d1a219cb4d6991ca9872b2';
const SHUTDOWN = '/plugin.GRPCController/Shutdown';
const STATUS = { ok: 0, unimplemented: 12, internal: 13 };
const HEADERS = { ':status': 200, 'content-type': 'application/grpc' };
const PREFIX_BYTES = 5;
/** A stack of 250,000 nodes comes in one message, three times over. */
const LIMITS = { maxSessionMemory: 2048, settings: { initialWindowSize: 2 ** 24 } };
const PARENT_CHECK_MS = 1000;

function fail(stream: ServerHttp2Stream, status: number, message: string): void {
  if (stream.destroyed) return;
  stream.respond(
    { ...HEADERS, 'grpc-status': status, 'grpc-message': encodeURIComponent(message) },
    { endStream: true },
  );
}

function reply(stream: ServerHttp2Stream, message: Uint8Array): void {
  if (stream.destroyed) return;
  const prefix = Buffer.alloc(PREFIX_BYTES);
  prefix.writeUInt32BE(message.length, 1);
  stream.respond(HEADERS, { waitForTrailers: true });
  stream.once('wantTrailers', () => stream.sendTrailers({ 'grpc-status': STATUS.ok }));
  stream.end(Buffer.concat([prefix, message]));
}

function answer({ calls, end }: Plugin, stream: ServerHttp2Stream, { ':path': path = '' }: IncomingHttpHeaders): void {
  // A stream fails when tofu gives up on it, and then nobody is left to tell.
  stream.on('error', () => {});
  if (path === SHUTDOWN) return void end();
  const call = calls.get(path);
  if (!call) {
    fail(stream, STATUS.unimplemented, `unknown call ${path}`);
    return;
  }
  const chunks: Buffer[] = [];
  stream.on('data', (chunk: Buffer) => chunks.push(chunk));
  stream.on('end', () =>
    call(Buffer.concat(chunks).subarray(PREFIX_BYTES)).then(
      (message) => reply(stream, message),
      (error) => fail(stream, STATUS.internal, messageOf(error)),
    ),
  );
}

/** It compares the caller's certificate itself, because giving Node.js a CA makes it parse all of its own first. */
function serverOnlyFor(
  caller: X509Certificate,
  { key, certificate }: ReturnType<typeof localhostCertificate>,
): Http2SecureServer {
  const server = createSecureServer({
    ...LIMITS,
    key,
    cert: certificate.toString(),
    ca: [],
    requestCert: true,
    rejectUnauthorized: false,
  });
  return server.prependListener('secureConnection', (socket: TLSSocket) => {
    if (!socket.getPeerX509Certificate()?.raw.equals(caller.raw)) socket.destroy();
  });
}

/** Serves until tofu ends the provider, or is gone. */
export async function servePlugin({ calls, end }: Plugin): Promise<void> {
  let ending: Promise<void> | undefined;
  const exit = (): Promise<void> => {
    ending ??= end()
      .catch(console.error)
      .then(() => process.exit(0));
    return ending;
  };
  const { TF_PLUGIN_MAGIC_COOKIE: cookie, PLUGIN_CLIENT_CERT: ca } = process.env;
  if (cookie !== MAGIC_COOKIE) throw new Error('this is a provider, which tofu or terraform starts by itself');
  const tls = ca ? localhostCertificate() : undefined;
  const server = ca && tls ? serverOnlyFor(new X509Certificate(ca), tls) : createServer(LIMITS);
  server.on('stream', (stream: ServerHttp2Stream, headers: IncomingHttpHeaders) =>
    answer({ calls, end: exit }, stream, headers),
  );

  const folder = mkdtempSync(join(tmpdir(), 'encapi-'));
  process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
  // These reach the whole process group. tofu then lets the writes that have started finish.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, () => {});
  const parent = process.ppid;
  setInterval(() => process.ppid === parent || exit(), PARENT_CHECK_MS);

  const socket = join(folder, 'socket');
  await once(server.listen(socket), 'listening');
  console.log(`1|6|unix|${socket}|grpc|${tls?.certificate.raw.toString('base64').replaceAll('=', '') ?? ''}`);
}
