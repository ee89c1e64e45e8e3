import { messageOf } from '../core/errors/message.ts';
import { HEADERS } from '../core/schemas/headers.ts';
import type { Query } from '../core/text/urls.ts';
import { hasCredentials, isHttpUrl, withoutCredentials, withoutTrailingSlash, withQuery } from '../core/text/urls.ts';
import { isJsonObject, type Json } from '../core/values/json.ts';
import { type DirectOptions, requestText } from '../io/direct-http.ts';
import { fetchText, type TextResponse } from '../io/http.ts';
import type { Variables } from '../io/variables.ts';
import { ApiError } from './api-error.ts';

export interface ClientOptions {
  url: string;
  token?: string;
  /** The deadline of a whole request. Plans and applies get ten minutes whatever this says. @default 30000 */
  timeoutMs?: number;
  /** Recorded in the history with every write. */
  message?: string;
  /** Recorded in the history with every write. */
  gitCommit?: string;
  /** Connects with `node:http` and these options, and not with the global `fetch`. */
  direct?: DirectOptions;
  onWarning?: (warning: string) => void;
}

export interface Call {
  query?: Query;
  body?: unknown;
  headers?: Record<string, string>;
  timeoutMs?: number;
}

const DEFAULT_URL = 'http://localhost:8000';

/** The options that `ENCAPI_*` variables give. Of several servers in `ENCAPI_URL`, it takes the first. */
export function optionsFromEnv(env: Variables): ClientOptions {
  return {
    url: env.ENCAPI_URL?.trim().split(/[\s,]+/)[0] || DEFAULT_URL,
    token: env.ENCAPI_WRITE_TOKEN || env.ENCAPI_TOKEN || undefined,
    message: env.ENCAPI_MESSAGE || undefined,
    gitCommit: env.ENCAPI_GIT_COMMIT || undefined,
    ...((env.ENCAPI_CACERT || env.ENCAPI_PROXY) && { direct: { caFile: env.ENCAPI_CACERT, proxy: env.ENCAPI_PROXY } }),
  };
}

export function allowsMassChange(env: Variables): boolean {
  return /^(?:1|true)$/i.test(env.ENCAPI_ALLOW_MASS_CHANGE ?? '');
}

/** `JSON.stringify` writes null for a number that is not finite. */
function toJson(body: unknown): string {
  const text = JSON.stringify(body);
  if (!text.includes('null')) return text;
  return JSON.stringify(body, (key, value) => {
    if (typeof value === 'number' && !Number.isFinite(value))
      throw new Error(`${key}: this number cannot be kept exactly; write it as a string`);
    return value;
  });
}

/** The connection has failed. The request may have reached the server all the same. */
export class NoAnswerError extends Error {
  get isTimeout(): boolean {
    return ['TimeoutError', 'AbortError'].includes((this.cause as Error).name);
  }
}

export class Transport {
  readonly url: string;
  private readonly headers: Record<string, string>;

  constructor(private readonly options: ClientOptions) {
    const { url, token, message, gitCommit } = options;
    if (!isHttpUrl(url) || hasCredentials(url)) {
      throw new Error(
        `the encapi URL must look like ${DEFAULT_URL}, without credentials; it is ${withoutCredentials(url)}`,
      );
    }
    // The token is checked here so that no error of the HTTP library prints it.
    if (token && !/^[ -~]+$/.test(token.trim()))
      throw new Error('the token holds characters that a header cannot carry');
    this.url = withoutTrailingSlash(url);
    this.headers = {
      ...(token && { authorization: `Bearer ${token.trim()}` }),
      ...(message && { [HEADERS.message]: encodeURIComponent(message) }),
      ...(gitCommit && { [HEADERS.commit]: encodeURIComponent(gitCommit) }),
    };
  }

  async text(method: string, path: string, { query = {}, body, headers, timeoutMs }: Call = {}): Promise<TextResponse> {
    const request = {
      method,
      headers: { ...this.headers, ...headers, ...(body !== undefined && { 'content-type': 'application/json' }) },
      body: body === undefined ? undefined : toJson(body),
      signal: AbortSignal.timeout(timeoutMs ?? this.options.timeoutMs ?? 30_000),
    };
    const url = withQuery(this.url + path, query);
    const { direct } = this.options;
    const sending = direct ? requestText(url, request, direct) : fetchText(url, { ...request, redirect: 'manual' });
    const response = await sending.catch((cause) => {
      throw new NoAnswerError(`no answer from encapi at ${this.url}: ${messageOf(cause)}`, { cause });
    });
    if (!response.ok) throw this.failure(new ApiError(response.status, response.text));
    for (const warning of JSON.parse(`[${response.headers.get(HEADERS.warning) ?? ''}]`))
      this.options.onWarning?.(warning);
    return response;
  }

  /** Anything on the way can answer 404, and a caller must not take that for a missing record. */
  private failure(refusal: ApiError): Error {
    if (refusal.status !== 404 || refusal.code === 'not_found') return refusal;
    return new Error(`no answer from encapi at ${this.url}; check the URL. It gave ${refusal.message}`);
  }

  /** Another service at the URL can answer 200 too, so each call says how encapi's reply is recognised. */
  notEncapi(): Error {
    return new Error(`${this.url} answered with something other than encapi's reply; is that the URL of encapi?`);
  }

  /** `field` names a field that encapi's reply always has. */
  object<Reply>(method: string, path: string, field: keyof Reply & string, call?: Call): Promise<Reply> {
    return this.json(method, path, (reply) => isJsonObject(reply) && field in reply, call);
  }

  list<Item>(path: string, call?: Call): Promise<Item[]> {
    return this.json('GET', path, Array.isArray, call);
  }

  async delete(path: string): Promise<void> {
    if ((await this.text('DELETE', `/api/v1${path}`)).status !== 204) throw this.notEncapi();
  }

  private async json<Reply>(method: string, path: string, fits: (reply: Json) => boolean, call?: Call): Promise<Reply> {
    const { text } = await this.text(method, `/api/v1${path}`, call);
    try {
      const reply = JSON.parse(text);
      if (fits(reply)) return reply;
    } catch {
      // Text that is not JSON gets the same message.
    }
    throw this.notEncapi();
  }
}
