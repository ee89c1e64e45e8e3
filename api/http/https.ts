import { constants } from 'node:crypto';
import type { IncomingMessage, RequestListener, Server, ServerOptions } from 'node:http';
import { createServer, type Server as HttpsServer } from 'node:https';
import type { Socket } from 'node:net';
import type { SecureContextOptions, TLSSocket } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { type ClientCertificate, clientCertificateOf } from '../access/compilers.ts';
import { type Identity, readIdentity, readTrust, type TlsSettings, type Trust } from '../access/tls-files.ts';

const HANDSHAKE_TIMEOUT_MS = 10_000;
/** Time for a client that connected just before the CA or the CRL changed to send its request. */
const GRACE_MS = 2000;

/** The time during which one CA bundle and one CRL are in force. */
interface Period {
  trust: Trust | undefined;
  endsAt: number;
}

/** The connections whose client gave a certificate, with the period that it was verified in. */
const clients = new WeakMap<Socket, { certificate: ClientCertificate; period: Period | undefined }>();

export function presentedCertificate({ socket }: IncomingMessage): ClientCertificate | undefined {
  return clients.get(socket)?.certificate;
}

function isOutdated(socket: Socket): boolean {
  const client = clients.get(socket);
  return client !== undefined && Date.now() > (client.period?.endsAt ?? 0);
}

/** Node gives no other way from a TLS socket to the connection under it. */
function endpointsOf({ localAddress, remoteAddress, remotePort }: Socket): string {
  return `${localAddress} ${remoteAddress} ${remotePort}`;
}

function contextOptions(identity: Identity, trust: Trust | undefined): SecureContextOptions {
  // A resumed session would skip the check of its certificate, and a renegotiation could swap the certificate.
  return { ...identity, ...trust, secureOptions: constants.SSL_OP_NO_TICKET | constants.SSL_OP_NO_RENEGOTIATION };
}

/** Makes HTTPS servers, and keeps them on the latest files that can be used. */
export class Https {
  private readonly servers: HttpsServer[] = [];
  private period: Period;

  private constructor(
    private readonly settings: TlsSettings,
    private identity: Identity,
    trust: Trust | undefined,
  ) {
    this.period = { trust, endsAt: Infinity };
  }

  static async load(settings: TlsSettings): Promise<Https> {
    return new Https(settings, await readIdentity(settings), await readTrust(settings));
  }

  /** A client without a valid certificate gets through the handshake too, since it may have a token or need none. */
  createServer(options: ServerOptions, listener: RequestListener): Server {
    const server = createServer(
      {
        ...options,
        ...contextOptions(this.identity, this.period.trust),
        requestCert: this.period.trust !== undefined,
        rejectUnauthorized: false,
        handshakeTimeout: HANDSHAKE_TIMEOUT_MS,
      },
      // Clients expect a kept connection to be closed at any time. They connect again, and are verified anew.
      (request, response) => (isOutdated(request.socket) ? request.socket.destroy() : listener(request, response)),
    );
    // A handshake uses the files that were in force when its connection was accepted, however long it takes.
    const periods = new Map<string, Period>();
    server.on('connection', (socket: Socket) => {
      const endpoints = endpointsOf(socket);
      periods.set(endpoints, this.period);
      socket.once('close', () => periods.delete(endpoints));
    });
    server.prependListener('secureConnection', (socket: TLSSocket) => {
      const certificate = clientCertificateOf(socket);
      if (certificate) clients.set(socket, { certificate, period: periods.get(endpointsOf(socket)) });
    });
    this.servers.push(server);
    return server;
  }

  /** Resolves with whether the certificate has changed. If it rejects, the old one stays. */
  async reloadIdentity(): Promise<boolean> {
    const identity = await readIdentity(this.settings);
    if (isDeepStrictEqual(identity, this.identity)) return false;
    this.use(identity, this.period.trust);
    this.identity = identity;
    return true;
  }

  /** The same for the clients' CA and its CRL. */
  async reloadTrust(): Promise<boolean> {
    const trust = await readTrust(this.settings);
    if (isDeepStrictEqual(trust, this.period.trust)) return false;
    this.use(this.identity, trust);
    this.period.endsAt = Date.now() + GRACE_MS;
    this.period = { trust, endsAt: Infinity };
    return true;
  }

  private use(identity: Identity, trust: Trust | undefined): void {
    for (const server of this.servers) server.setSecureContext(contextOptions(identity, trust));
  }
}
