import { withoutCredentials } from '../core/text/urls.ts';
import type { Variables } from '../io/variables.ts';
import { SERVER_NAMES, type ServerName, SOURCES, type SourceName } from './registry.ts';
import type { CobblerScript, HostList, ServerSettings, Source, SourceSettings } from './source.ts';

// From flags, props and variables to an open source.

/** `cobblerUrl` and its like, as the gate takes them. */
export type ServerUrls = { readonly [Name in ServerName as `${Name}Url`]?: string };

/** The options of single servers, as the gate takes them. */
export interface ServerOptions {
  /** What today's script does with Cobbler's YAML. @default 'reshape' */
  readonly cobblerScript?: CobblerScript;
  /** Whether to expect only one name of each Cobbler system. @default false */
  readonly primaryNames?: boolean;
}

const FILE_SUFFIXES = { ca: 'Ca', cert: 'Cert', key: 'Key' } as const;

/** The keys of `ServerFlags` that belong to one server. */
export const SERVER_KEYS = [
  ...SERVER_NAMES.flatMap((name) => ['Url', ...Object.values(FILE_SUFFIXES)].map((suffix) => name + suffix)),
  ...Object.keys({ cobblerScript: 0, primaryNames: 0 } satisfies Record<keyof ServerOptions, 0>),
];

/** How to reach servers: `--cobbler-url`, `--puppetdb-key` and their like, in camel case. */
export type ServerFlags = ServerUrls &
  ServerOptions & {
    [Flag in `${ServerName}${'Ca' | 'Cert' | 'Key'}`]?: string;
  } & {
    /** In milliseconds. */
    timeout?: number;
    retries?: number;
  };

/** A source that is opened only on demand, so that whoever asks can report a failure as that source's. */
export interface NamedSource {
  title: string;
  /** Its URL or path, for a report. */
  location: string;
  open: () => Promise<Source>;
}

export function sourceVariable(name: SourceName, setting: string): string {
  return `ENCAPI_${name}_${setting}`.toUpperCase();
}

export async function openSource(name: SourceName, settings: Partial<SourceSettings> & ServerOptions): Promise<Source> {
  return (await SOURCES[name].load()).open({ env: {}, ...settings } as never);
}

/** Files can come from variables, which keeps them out of a synthesized stack. */
export function serverSettings(name: ServerName, url: string, flags: ServerFlags, env: Variables): ServerSettings {
  const files = (SOURCES[name].server?.tlsFiles ?? []).map((file) => [
    file,
    flags[`${name}${FILE_SUFFIXES[file]}`] ?? env[sourceVariable(name, file)],
  ]);
  return { url, timeoutMs: flags.timeout, retries: flags.retries, ...Object.fromEntries(files) };
}

/** The servers that have a URL. An empty one, as an unset CI variable gives, counts, and then cannot be read. */
export function namedServers(flags: ServerFlags, env: Variables): NamedSource[] {
  return SERVER_NAMES.flatMap((name) => {
    const url = flags[`${name}Url`];
    if (url === undefined) return [];
    return {
      title: SOURCES[name].title,
      location: withoutCredentials(url),
      open: () => openSource(name, { ...flags, server: serverSettings(name, url, flags, env), env }),
    };
  });
}

export function namedExecutable(command: string, { timeout }: ServerFlags, env: Variables): NamedSource {
  const settings = { command, timeout, env };
  return { title: SOURCES.enc.title, location: command, open: () => openSource('enc', settings) };
}

export function namedHostsFile(path: string): NamedSource {
  const hosts = async (): Promise<HostList> => ({
    certnames: await (await import('./hosts-file.ts')).hostsInFile(path),
  });
  return { title: 'the hosts file', location: path, open: async () => ({ hosts }) };
}

export function namedCa(cadir: string): NamedSource {
  const hosts = async (): Promise<HostList> => ({
    certnames: (await import('./certificates.ts')).hostsWithCertificates(cadir),
    areCertificates: true,
  });
  return { title: 'the CA', location: cadir, open: async () => ({ hosts }) };
}
