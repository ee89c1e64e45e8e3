import pRetry, { AbortError } from 'p-retry';
import { messageOf } from '../core/errors/message.ts';
import { printable, quote, shorten } from '../core/text/display.ts';
import { hasCredentials, isHttpUrl, withoutCredentials } from '../core/text/urls.ts';
import { type HttpClient, type HttpRequest, type HttpResponse, httpClient } from '../io/http.ts';
import type { ServerSettings } from './source.ts';

/** The server answered with another status than 200. */
class StatusError extends Error {
  readonly status: number;

  constructor(status: number, body: string) {
    super(`HTTP ${status} ${printable(shorten(body.trim().replace(/\s+/g, ' ')))}`.trim());
    this.status = status;
  }
}

/** What Node and undici add to an error. `reason` is OpenSSL's, and `data` is what could not be parsed as HTTP. */
interface ConnectionError {
  code?: string;
  library?: string;
  reason?: string;
  data?: string;
}

/** OpenSSL's own message runs over several lines, and is mostly codes and the places in its source. */
function failureText(error: unknown): string {
  const { library, reason } = error as ConnectionError;
  return library && reason ? reason : messageOf(error);
}

export class RemoteError extends Error {
  /** The failure without the URL and the server's page, for someone who may not know of the server. */
  readonly reason: string;
  /** Set if the server answered. */
  readonly status: number | undefined;

  constructor(url: string, cause: unknown, advice?: string) {
    super(`${url}: ${failureText(cause)}${advice ? `; ${advice}` : ''}`);
    this.status = cause instanceof StatusError ? cause.status : undefined;
    this.reason = this.status ? `HTTP ${this.status}` : failureText(cause);
  }
}

/** How the user gives TLS files for a source that takes a client certificate, as messages name it. */
export interface TlsOptionNames {
  ca: string;
  certificate: string;
}

interface Diagnosis {
  advice: string;
  /** Whether another attempt would be pointless. */
  final: boolean;
}

const HUNG_UP = /^(?:UND_ERR_SOCKET|ECONNRESET|EPIPE)$/;
const TLS_ALERT = /^ERR_SSL_.*ALERT_(?:.*CERTIFICATE|HANDSHAKE_FAILURE|UNKNOWN_CA|ACCESS_DENIED)/;
const UNKNOWN_CA = /SELF_SIGNED_CERT|^UNABLE_TO_(?:VERIFY_LEAF_SIGNATURE|GET_ISSUER_CERT)/;
const TLS_ALERT_RECORD = '\x15\x03';

function diagnosePlain({ code = '', data }: ConnectionError): Diagnosis | undefined {
  if (data?.startsWith(TLS_ALERT_RECORD)) return { advice: 'that port speaks TLS: use https://', final: true };
  return HUNG_UP.test(code) ? { advice: 'if that port speaks TLS, use https://', final: false } : undefined;
}

function diagnoseTls(error: unknown, hasCertificate: boolean, names?: TlsOptionNames): Diagnosis | undefined {
  const { code = '' } = error as ConnectionError;
  const final = (advice: string): Diagnosis => ({ advice, final: true });
  if (code === 'ERR_SSL_WRONG_VERSION_NUMBER')
    return final('that port does not speak TLS: use http://, or another port');
  if (!names) return undefined;
  if (UNKNOWN_CA.test(code)) return final(`give the CA that signed the server's certificate with ${names.ca}`);
  if (code.startsWith('ERR_OSSL_') && hasCertificate) {
    return final(`${names.certificate} must be a certificate and its key, in PEM and without a passphrase`);
  }
  const forbidden = error instanceof StatusError && error.status === 403;
  // In TLS 1.3 the client's handshake is over before its certificate is judged, so a refusal may be a mere hang-up.
  if (!forbidden && !TLS_ALERT.test(code) && !HUNG_UP.test(code)) return undefined;
  if (!hasCertificate)
    return final(`the server probably wants a client certificate: give one with ${names.certificate}`);
  if (forbidden) return final("the client certificate's name is probably not on the server's allow-list");
  return {
    advice:
      'the server probably refused the client certificate, which must be current and signed by a CA that it trusts',
    final: !HUNG_UP.test(code),
  };
}

/** The server of a source, read with timeouts and retries. */
export class Remote {
  private readonly root: string;
  private readonly http: HttpClient;
  private readonly retries: number;
  private readonly hasCertificate: boolean;
  private readonly tlsOptions: TlsOptionNames | undefined;
  private wasLetIn = false;

  /** `url` is what the paths of calls are appended to. Without `tlsOptions`, no message asks for a certificate. */
  constructor({ url, timeoutMs = 30_000, retries = 2, ...options }: ServerSettings, tlsOptions?: TlsOptionNames) {
    if (!isHttpUrl(url) || hasCredentials(url)) {
      throw new Error(`${quote(withoutCredentials(url))} must be an http:// or https:// URL without credentials`);
    }
    if (tlsOptions && !options.cert !== !options.key) {
      const half = options.cert
        ? 'a client certificate was given without its key'
        : 'a key was given without its client certificate';
      throw new Error(`${half}; give both ${tlsOptions.certificate}`);
    }
    this.root = url;
    this.retries = retries;
    this.hasCertificate = Boolean(options.cert);
    this.tlsOptions = tlsOptions;
    this.http = httpClient({ ...options, silenceMs: timeoutMs });
  }

  /** `read` is part of each attempt, so an answer that breaks off is fetched again. Any status but `answers` is a failure. */
  async call<Result>(
    path: string,
    request: HttpRequest,
    read: (response: HttpResponse) => Promise<Result>,
    answers = [200],
  ): Promise<Result> {
    const attempt = async (): Promise<Result> => {
      const response = await this.http(this.root + path, request).catch((error) => {
        throw this.diagnose(error)?.final ? new AbortError(error) : error;
      });
      const { status } = response;
      this.wasLetIn ||= status !== 403;
      if (answers.includes(status)) return read(response);
      const failure = new StatusError(status, await response.text());
      throw status >= 500 || status === 429 ? failure : new AbortError(failure);
    };
    try {
      return await pRetry(attempt, { retries: this.retries, minTimeout: 250, randomize: true });
    } catch (error) {
      throw new RemoteError(this.root + path.replace(/\?.*/, ''), error, this.diagnose(error)?.advice);
    }
  }

  /** What is probably wrong with the settings. Once the server has let a request in, they are not the cause. */
  private diagnose(error: unknown): Diagnosis | undefined {
    if (this.wasLetIn) return undefined;
    if (new URL(this.root).protocol === 'http:') return diagnosePlain(error as ConnectionError);
    return diagnoseTls(error, this.hasCertificate, this.tlsOptions);
  }
}
