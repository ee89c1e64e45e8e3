import pRetry, { AbortError } from 'p-retry';
import { messageOf } from '../core/errors/message.ts';
import { printable, quote, shorten } from '../core/text/display.ts';
import { hasCredentials, isHttpUrl, withoutCredentials } from '../core/text/urls.ts';
import { HttpClient, type HttpRequest, type HttpResponse } from '../io/http.ts';
import type { ServerSettings } from './source.ts';

/** The server answered with another status than 200. */
class StatusError extends Error {
  readonly status: number;

  constructor(status: number, body: string) {
    super(`HTTP ${status} ${printable(shorten(body.trim().replace(/\s+/g, ' ')))}`.trim());
    this.status = status;
  }
}

export class RemoteError extends Error {
  /** The failure without the URL and the server's page, for someone who may not know of the server. */
  readonly reason: string;
  /** Set if the server answered. */
  readonly status: number | undefined;

  constructor(url: string, cause: unknown) {
    super(`${url}: ${messageOf(cause)}`);
    this.status = cause instanceof StatusError ? cause.status : undefined;
    this.reason = this.status ? `HTTP ${this.status}` : messageOf(cause);
  }
}

/** The server of a source, read with timeouts and retries. */
export class Remote {
  private readonly root: string;
  private readonly http: HttpClient;
  private readonly retries: number;

  /** `url` is what the paths of calls are appended to. */
  constructor({ url, timeoutMs = 30_000, retries = 2, ...options }: ServerSettings) {
    if (!isHttpUrl(url) || hasCredentials(url)) {
      throw new Error(`${quote(withoutCredentials(url))} must be an http:// or https:// URL without credentials`);
    }
    this.root = url;
    this.retries = retries;
    this.http = new HttpClient({ ...options, silenceMs: timeoutMs });
  }

  /** `read` is part of each attempt, so an answer that breaks off is fetched again. */
  async call<Result>(
    path: string,
    request: HttpRequest,
    read: (response: HttpResponse) => Promise<Result>,
  ): Promise<Result> {
    const attempt = async (): Promise<Result> => {
      const response = await this.http.send(this.root + path, request);
      const { status } = response;
      if (status === 200) return read(response);
      const failure = new StatusError(status, await response.text());
      throw status >= 500 || status === 429 ? failure : new AbortError(failure);
    };
    try {
      return await pRetry(attempt, { retries: this.retries, minTimeout: 250, randomize: true });
    } catch (error) {
      throw new RemoteError(this.root + path.replace(/\?.*/, ''), error);
    }
  }
}
