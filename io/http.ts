import { readFileSync } from 'node:fs';
import type { Dispatcher } from 'undici';

// The one HTTP client. It carries requests to encapi, to sources, to the distro resolver and to the OIDC issuer.

/** Without any of these, requests go through the process's global dispatcher, and so through a proxy set there. */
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

export interface HttpResponse {
  status: number;
  header: (name: string) => string | undefined;
  /** It has to be read to its end, or the connection stays taken. */
  body: Dispatcher.ResponseData['body'];
}

const REDIRECT_STATUSES = new Set([301, 302, 303, 307, 308]);

function readPem(path: string | undefined): Buffer | undefined {
  return path ? readFileSync(path) : undefined;
}

export class HttpClient {
  private readonly agentOptions: object | undefined;
  private readonly silenceMs: number;
  private dispatcher: Dispatcher | undefined;

  constructor(options?: HttpOptions) {
    this.silenceMs = options?.silenceMs ?? 0;
    this.agentOptions = options && {
      connect: {
        ca: readPem(options.ca),
        cert: readPem(options.cert),
        key: readPem(options.key),
        timeout: options.silenceMs,
      },
      maxResponseSize: options.maxBytes,
    };
  }

  /** Resolves with any status. */
  async send(url: string, { redirects = 0, ...request }: HttpRequest = {}): Promise<HttpResponse> {
    // Loaded on first use, because it would slow down every command that makes no request.
    const undici = await import('undici');
    if (this.agentOptions) this.dispatcher ??= new undici.Agent(this.agentOptions);
    const { statusCode, headers, body } = await undici.request(url, {
      ...request,
      method: (request.method ?? 'GET') as Dispatcher.HttpMethod,
      headers: { 'user-agent': 'encapi', ...request.headers },
      dispatcher: this.dispatcher,
      headersTimeout: this.silenceMs,
      bodyTimeout: this.silenceMs,
    });
    const header = (name: string): string | undefined => headers[name] && [headers[name]].flat().join(', ');
    const location = redirects > 0 && REDIRECT_STATUSES.has(statusCode) && header('location');
    if (!location) return { status: statusCode, header, body };
    await body.dump();
    return this.send(new URL(location, url).href, { ...request, redirects: redirects - 1 });
  }

  /** `send`, with the body read as text. */
  async text(url: string, request?: HttpRequest): Promise<Omit<HttpResponse, 'body'> & { text: string }> {
    const { body, ...response } = await this.send(url, request);
    return { ...response, text: await body.text() };
  }
}

export function isSuccess(status: number): boolean {
  return status >= 200 && status < 300;
}
