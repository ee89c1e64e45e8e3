import { readFileSync } from 'node:fs';
import pRetry, { AbortError } from 'p-retry';
import { Agent, type Dispatcher, request } from 'undici';
import { messageOf } from '../core/errors/message.ts';
import { printable, quote, shorten } from '../core/text/display.ts';
import { hasCredentials, isHttpUrl, withoutCredentials } from '../core/text/urls.ts';

export interface RemoteOptions {
  /** Paths of PEM files. */
  ca?: string;
  cert?: string;
  key?: string;
  /** For connecting, and for each wait for more of the answer. @default 30000 */
  timeoutMs?: number;
  /** @default 2 */
  retries?: number;
}

type Call = Pick<Dispatcher.RequestOptions, 'method' | 'body' | 'headers'>;

/** An HTTP server of someone else's, read with timeouts and retries. */
export class Remote {
  readonly root: string;
  private readonly dispatcher: Agent;
  private readonly retries: number;

  constructor(root: string, { ca, cert, key, timeoutMs = 30_000, retries = 2 }: RemoteOptions) {
    if (!isHttpUrl(root) || hasCredentials(root)) {
      throw new Error(`${quote(withoutCredentials(root))} must be an http:// or https:// URL without credentials`);
    }
    const pem = (path?: string): Buffer | undefined => (path ? readFileSync(path) : undefined);
    this.root = root;
    this.retries = retries;
    this.dispatcher = new Agent({
      connect: { ca: pem(ca), cert: pem(cert), key: pem(key), timeout: timeoutMs },
      headersTimeout: timeoutMs,
      bodyTimeout: timeoutMs,
    });
  }

  /** `read` is part of each attempt, so an answer that breaks off is fetched again. */
  async call<Result>(
    path: string,
    call: Call,
    read: (response: Dispatcher.ResponseData) => Promise<Result>,
  ): Promise<Result> {
    const attempt = async (): Promise<Result> => {
      const response = await request(this.root + path, { ...call, dispatcher: this.dispatcher });
      const { statusCode, body } = response;
      if (statusCode === 200) return read(response);
      const message =
        `HTTP ${statusCode} ${printable(shorten((await body.text()).trim().replace(/\s+/g, ' ')))}`.trim();
      throw statusCode >= 500 || statusCode === 429 ? new Error(message) : new AbortError(message);
    };
    try {
      return await pRetry(attempt, { retries: this.retries, minTimeout: 250, randomize: true });
    } catch (error) {
      throw new Error(`${this.root}${path.replace(/\?.*/, '')}: ${messageOf(error)}`);
    }
  }
}
