import { randomInt, randomUUID } from 'node:crypto';
import pLimit, { type LimitFunction } from 'p-limit';
import { leadWithCause } from '../../core/gate/compile-errors.ts';
import { trustedData } from '../../core/gate/facts.ts';
import { madeUpName } from '../../core/gate/made-up-name.ts';
import { logsInReply, overriddenIn, queryCountIn } from '../../core/gate/server-replies.ts';
import { withoutTrailingSlash } from '../../core/text/urls.ts';
import { exactJson, parseExactJson } from '../../core/values/exact-json.ts';
import { hashOf, namedEntries, type Params, type Value } from '../../core/values/value.ts';
import { Remote, RemoteError, type TlsOptionNames } from '../../sources/remote.ts';
import type { ServerSettings } from '../../sources/source.ts';
import { COMPILE_TIMEOUT_MS, type CompileJob, DEFAULT_ENVIRONMENT, environmentOf } from './compilers.ts';

type Request = Pick<CompileJob, 'certname' | 'facts' | 'output'>;

export type ServerReply = { kind: 'reply'; reply: Value } | { kind: 'failure'; message: string };

const PATH = '/puppet/v4/catalog';
const PROFILER_PATH = '/status/v1/services/puppet-profiler?level=debug';
/** A server gives this status for a compile that fails. */
const FAILED = 500;
const TLS_OPTIONS: TlsOptionNames = { ca: '--puppet-ca', certificate: '--puppet-cert and --puppet-key' };
/** The server's facts are asked for with this many hosts at most, since the stand-ins may make a compile fail. */
const HOSTS_FOR_SERVER_FACTS = 5;

/** Values that look like server facts, and that no server has warned about yet. */
function standInsForServerFacts(): Params {
  const part = (): number => randomInt(1, 255);
  return {
    servername: madeUpName(randomUUID()),
    serverip: `10.${part()}.${part()}.${part()}`,
    serverip6: `fd00::${part()}:${part()}:${part()}`,
    serverversion: `99.${part()}.${randomInt(1e6)}`,
    serverimplementation: randomUUID(),
  };
}

/** One Puppet Server. It compiles for any host, and is told to store neither the facts nor the catalog. */
export class PuppetServer {
  readonly url: string;
  private readonly remote: Remote;
  private readonly limit: LimitFunction;
  private knownFacts: Promise<Record<string, string> | undefined> = Promise.resolve(undefined);
  private readonly askedFor = new Set<string>();

  /** It gets at most `compiles` requests at a time. */
  constructor(settings: ServerSettings, compiles: number) {
    this.url = withoutTrailingSlash(settings.url);
    this.remote = new Remote(
      { ...settings, url: this.url, timeoutMs: settings.timeoutMs ?? COMPILE_TIMEOUT_MS },
      TLS_OPTIONS,
    );
    this.limit = pLimit(compiles);
  }

  /**
   * The reply has the lines that the compile logged. A server stays at `logLevel` if the compile fails, so ask for it only
   * for a host that has just compiled.
   */
  async compile(request: Request, logLevel?: 'debug'): Promise<ServerReply> {
    const environment = environmentOf(request);
    const result = await this.post(request, environment, logLevel);
    // An agent whose environment is gone starts again in the default one.
    const isGone = result.kind === 'failure' && result.message.includes(`directory environment named '${environment}'`);
    return isGone && environment !== DEFAULT_ENVIRONMENT ? this.post(request, DEFAULT_ENVIRONMENT, logLevel) : result;
  }

  /** What the server does for a name that is no host. */
  probe(certname: string): Promise<ServerReply> {
    return this.compile({ certname, facts: { values: { clientcert: certname } }, output: undefined });
  }

  /** A number that grows with each query of PuppetDB by a manifest, or nothing if the server does not tell. */
  queryCount(): Promise<number | undefined> {
    return this.remote.call(
      PROFILER_PATH,
      { method: 'GET' },
      async ({ status, text }) => {
        const body = await text();
        return status === 200 ? queryCountIn(parseExactJson(body)) : undefined;
      },
      [200, 403, 404],
    );
  }

  /** `$servername` and its like. No route has them, but the server names them when a host's facts override them. */
  serverFacts(request: Request): Promise<Record<string, string> | undefined> {
    this.knownFacts = this.knownFacts.then((known) => known ?? this.askForServerFacts(request));
    return this.knownFacts;
  }

  private async askForServerFacts(request: Request): Promise<Record<string, string> | undefined> {
    const { certname, facts } = request;
    if (this.askedFor.has(certname) || this.askedFor.size >= HOSTS_FOR_SERVER_FACTS) return undefined;
    this.askedFor.add(certname);
    const standIns = standInsForServerFacts();
    const values = hashOf([...new Map([...namedEntries(facts.values), ...Object.entries(standIns)])]);
    const result = await this.compile({ ...request, facts: { ...facts, values } });
    const overridden = result.kind === 'reply' ? overriddenIn(logsInReply(result.reply)) : {};
    const found = Object.entries(overridden).filter(([name]) => Object.hasOwn(standIns, name));
    return overridden.servername && overridden.serverversion ? Object.fromEntries(found) : undefined;
  }

  private async post({ certname, facts }: Request, environment: string, logLevel?: string): Promise<ServerReply> {
    const body = exactJson({
      certname,
      environment,
      persistence: { facts: false, catalog: false },
      facts: { values: facts.values },
      trusted_facts: { values: trustedData(certname, facts) },
      options: { capture_logs: true, ...(logLevel && { log_level: logLevel }) },
    });
    const request = {
      method: 'POST',
      headers: { 'content-type': 'application/json', accept: 'application/json' },
      body,
    };
    const send = (): Promise<ServerReply> =>
      this.remote.call<ServerReply>(
        PATH,
        request,
        async ({ status, text }) =>
          status === FAILED
            ? { kind: 'failure', message: leadWithCause(await text()) }
            : { kind: 'reply', reply: parseExactJson(await text()) },
        [200, FAILED],
      );
    return this.limit(send).catch((error) => {
      if (!(error instanceof RemoteError) || error.status !== 403) throw error;
      throw new Error(`${this.url} refuses POST ${PATH}; allow it to this certificate in the server's auth.conf`);
    });
  }
}
