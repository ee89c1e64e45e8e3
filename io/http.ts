import { readFileSync } from 'node:fs';
import type { Dispatcher } from 'undici';

// The one HTTP client. It carries requests to encapi, to sources, to the distro resolver and to the OIDC issuer.

export interface HttpOptions {
  /** Paths of PEM files. */
  ca?: string;
  cert?: string;
  key?: string;
  /** The longest wait for a connection, and for each further part of an answer. */
  silenceMs?: number;
  /** A longer answer is a failure. */
  maxBytes?: number;
}

export interface HttpRequest {
  /** @default 'GET' */
  method?: string;
  headers?: Record<string, string>;
  body?: string;
  /** One deadline for redirects, headers and body together. */
  signal?: AbortSignal;
  /** How many to follow. The request is repeated as it is, so leave this out when it holds a secret. @default 0 */
  redirects?: number;
}

/** Read either `body` or `text()` to its end, or the connection stays taken. */
export interface HttpResponse {
  status: number;
  header: (name: string) => string | undefined;
  body: AsyncIterable<Uint8Array>;
  text: () => Promise<string>;
}

const REDIRECT_STATUSES = new Set([301, 302, 303, 307, 308]);

type Send = (url: string, request: Omit<HttpRequest, 'redirects'>) => Promise<HttpResponse>;

const unanswered = new Set<(error: Error) => void>();

function failUnanswered(): void {
  for (const reject of unanswered) reject(new Error('the server closed the connection'));
}

/**
 * The `fetch` of Node 20 never settles if the server closes a program's first connection at once. The program would then
 * end without a message, since it has nothing left to wait for.
 */
function failAtExit(response: Promise<Response>): Promise<Response> {
  let fail: (error: Error) => void;
  return new Promise<Response>((resolve, reject) => {
    fail = reject;
    if (unanswered.add(fail).size === 1) process.on('beforeExit', failUnanswered);
    response.then(resolve, reject);
  }).finally(() => {
    unanswered.delete(fail);
    if (unanswered.size === 0) process.off('beforeExit', failUnanswered);
  });
}

const sendByFetch: Send = async (url, request) => {
  const response = await failAtExit(fetch(url, { ...request, redirect: 'manual' }));
  return {
    status: response.status,
    header: (name) => response.headers.get(name) ?? undefined,
    body: response.body ?? new Blob([]).stream(),
    text: () => response.text(),
  };
};

function sendByAgent({ ca, cert, key, silenceMs, maxBytes }: HttpOptions): Send {
  const pem = (path?: string): Buffer | undefined => (path ? readFileSync(path) : undefined);
  const connect = { ca: pem(ca), cert: pem(cert), key: pem(key), timeout: silenceMs };
  let undici: Pick<typeof import('undici'), 'Agent' | 'request'> | undefined;
  let dispatcher: Dispatcher | undefined;
  return async (url, { method = 'GET', ...request }) => {
    // Loaded on first use, because it would slow down every short command.
    undici ??= await import('undici');
    dispatcher ??= new undici.Agent({
      connect,
      headersTimeout: silenceMs,
      bodyTimeout: silenceMs,
      maxResponseSize: maxBytes,
    });
    const { statusCode, headers, body } = await undici.request(url, {
      ...request,
      method: method as Dispatcher.HttpMethod,
      dispatcher,
    });
    return { status: statusCode, header: (name) => headers[name]?.toString(), body, text: () => body.text() };
  };
}

export class HttpClient {
  private readonly sendOnce: Send;

  /**
   * Without options, requests go through the global `fetch`, and so through a proxy or a stand-in that the program
   * has set there. `fetch` takes none of the options, so with them the client has an undici agent of its own.
   */
  constructor(options?: HttpOptions) {
    this.sendOnce = options ? sendByAgent(options) : sendByFetch;
  }

  /** Resolves with any status. */
  async send(url: string, { redirects = 0, ...request }: HttpRequest = {}): Promise<HttpResponse> {
    const response = await this.sendOnce(url, request);
    const location = redirects > 0 && REDIRECT_STATUSES.has(response.status) && response.header('location');
    if (!location) return response;
    await response.text();
    return this.send(new URL(location, url).href, { ...request, redirects: redirects - 1 });
  }

  /** `send`, with the body read as text. */
  async text(url: string, request?: HttpRequest): Promise<Pick<HttpResponse, 'status' | 'header'> & { text: string }> {
    const { status, header, text } = await this.send(url, request);
    return { status, header, text: await text() };
  }
}

export function isSuccess(status: number): boolean {
  return status >= 200 && status < 300;
}
