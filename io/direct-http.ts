import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type Agent, request as httpRequest, type IncomingMessage } from 'node:http';
import { request as httpsRequest } from 'node:https';
import { text } from 'node:stream/consumers';
import { rootCertificates } from 'node:tls';
import type { TextResponse } from './http.ts';

// Requests through `node:http`. Unlike `fetch`, it takes a CA and a proxy, and costs nothing to load.

export interface DirectOptions {
  /** The path of a PEM file with a CA certificate to trust besides the usual ones. */
  caFile?: string;
  /** The URL of a proxy. */
  proxy?: string;
}

export interface TextRequest {
  method: string;
  headers: Record<string, string>;
  body?: string;
  signal: AbortSignal;
}

async function proxyAgent(proxy: string, isSecure: boolean): Promise<Agent> {
  const url = proxy.includes('://') ? proxy : `http://${proxy}`;
  return isSecure
    ? new (await import('https-proxy-agent')).HttpsProxyAgent(url)
    : new (await import('http-proxy-agent')).HttpProxyAgent(url);
}

export async function requestText(
  url: string,
  { body, ...request }: TextRequest,
  { caFile, proxy }: DirectOptions,
): Promise<TextResponse> {
  const isSecure = /^https:/i.test(url);
  const ca = isSecure && caFile ? [...rootCertificates, readFileSync(caFile, 'utf8')] : undefined;
  const agent = proxy ? await proxyAgent(proxy, isSecure) : undefined;
  const sent = (isSecure ? httpsRequest : httpRequest)(url, { ...request, ca, agent }).end(body);
  const [response] = (await once(sent, 'response')) as [IncomingMessage];
  // From here on, a failure also ends the response, and is reported there.
  sent.on('error', () => {});
  const status = response.statusCode ?? 0;
  const headers = { get: (name: string): string | null => response.headers[name]?.toString() ?? null };
  return { ok: status >= 200 && status < 300, status, headers, text: await text(response) };
}
