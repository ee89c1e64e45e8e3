import { Cobbler } from './cobbler-systems.ts';
import { PuppetDb } from './puppetdb-api.ts';

/** How to reach Cobbler and PuppetDB. */
export interface ConnectionFlags {
  cobblerUrl?: string;
  cobblerCa?: string;
  puppetdbUrl?: string;
  puppetdbCa?: string;
  puppetdbCert?: string;
  puppetdbKey?: string;
  /** In milliseconds. */
  timeout?: number;
  retries?: number;
}

export interface RemoteSources {
  cobbler?: () => Cobbler;
  puppetdb?: () => PuppetDb;
}

type Environment = Record<string, string | undefined>;

// Files and the token can come from variables, which keeps them out of a synthesized stack.

export function openCobbler(url: string, flags: ConnectionFlags, env: Environment): Cobbler {
  return new Cobbler(url, {
    timeoutMs: flags.timeout,
    retries: flags.retries,
    ca: flags.cobblerCa ?? env.ENCAPI_COBBLER_CA,
  });
}

export function openPuppetDb(url: string, flags: ConnectionFlags, env: Environment): PuppetDb {
  return new PuppetDb(url, {
    timeoutMs: flags.timeout,
    retries: flags.retries,
    ca: flags.puppetdbCa ?? env.ENCAPI_PUPPETDB_CA,
    cert: flags.puppetdbCert ?? env.ENCAPI_PUPPETDB_CERT,
    key: flags.puppetdbKey ?? env.ENCAPI_PUPPETDB_KEY,
    token: env.ENCAPI_PUPPETDB_TOKEN,
  });
}

/** An empty URL, as an unset CI variable gives, is a source that cannot be read, not one left out. */
export function remoteSources(flags: ConnectionFlags, env: Environment): RemoteSources {
  const { cobblerUrl, puppetdbUrl } = flags;
  return {
    cobbler: cobblerUrl === undefined ? undefined : () => openCobbler(cobblerUrl, flags, env),
    puppetdb: puppetdbUrl === undefined ? undefined : () => openPuppetDb(puppetdbUrl, flags, env),
  };
}
