import { readFileSync } from 'node:fs';
import type { Dispatcher } from 'undici';

// Outgoing HTTP. `fetchText` uses the global `fetch`, which loads quickly and goes through any proxy that the program
// has set for it. `httpClient` uses undici, for the TLS files and the limits that `fetch` does not take.

export interface HttpOptions {
  /** `ca`, `cert` and `key` are paths of PEM files. */
  ca?: string;
  cert?: string;
  key?: string;
  /** The longest wait for a connection, and for each further part of an answer. */
  silenceMs?: number;
  /** A longer answer is a failure. */
  maxBytes?: number;
  /** How many redirects to follow. They repeat the headers, so leave this out if those hold a secret. @default 0 */
  redirects?: number;
}

export type HttpRequest = Partial<Pick<Dispatcher.RequestOptions, 'method' | 'headers' | 'body' | 'signal'>>;

/** Read either `body` or `text()` to its end, or the connection stays taken. */
export interface HttpResponse {
  status: number;
  header: (name: string) => string | undefined;
  body: AsyncIterable<Uint8Array>;
  text: () => Promise<string>;
}

/** Sends a request, and resolves whatever the status is. */
export type HttpClient = (url: string, request: HttpRequest) => Promise<HttpResponse>;

export function httpClient({ ca, cert, key, silenceMs, maxBytes, redirects = 0 }: HttpOptions): HttpClient {
  const pem = (path?: string): Buffer | undefined => (path ? readFileSync(path) : undefined);
  const connect = { ca: pem(ca), cert: pem(cert), key: pem(key), timeout: silenceMs };
  const limits = { headersTimeout: silenceMs, bodyTimeout: silenceMs, maxResponseSize: maxBytes };
  let undici: typeof import('undici') | undefined;
  let dispatcher: Dispatcher | undefined;
  return async (url, request) => {
    // undici is loaded on first use, because loading it takes a tenth of a second.
    undici ??= await import('undici');
    dispatcher ??= new undici.Agent({ connect, ...limits }).compose(
      undici.interceptors.redirect({ maxRedirections: redirects }),
    );
    const { statusCode, headers, body } = await undici.request(url, { ...request, dispatcher });
    return { status: statusCode, header: (name) => headers[name]?.toString(), body, text: () => body.text() };
  };
}

const pendingRejects = new Set<(error: Error) => void>();

// The `fetch` of Node 20 never settles if the server closes a program's first connection at once. The program would
// then end without a message, since it has nothing left to wait for.
process.on('beforeExit', () => {
  for (const reject of pendingRejects) reject(new Error('the server closed the connection'));
});

export type TextResponse = Pick<Response, 'ok' | 'status'> & { headers: Pick<Headers, 'get'>; text: string };

export async function fetchText(url: string, request: RequestInit): Promise<TextResponse> {
  const response = await new Promise<Response>((resolve, reject) => {
    pendingRejects.add(reject);
    fetch(url, request)
      .then(resolve, reject)
      .finally(() => pendingRejects.delete(reject));
  });
  return { ok: response.ok, status: response.status, headers: response.headers, text: await response.text() };
}
