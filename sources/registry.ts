import { COBBLER_SCRIPTS, type Source } from './source.ts';

// Every source. The commands `import NAME`, the options of the gate and of `synth`, and the gate's props follow from this.

/** An option of `encapi import NAME`. */
export interface SourceOption {
  flags: string;
  description: string;
  default?: string;
  choices?: readonly string[];
  isRequired?: boolean;
}

export interface SourceKind {
  /** Its name in messages. */
  title: string;
  /** For the help of `encapi import NAME`. */
  summary: string;
  example: string;
  options?: SourceOption[];
  /** Options of which an import needs exactly one. */
  oneOf?: SourceOption[];
  /** Whether it has a `classifier`. */
  classifies?: boolean;
  /** Whether an import turns parameters that a role's nodes share into defaults. */
  sharesDefaults?: boolean;
  /** Set for a server, which the gate can ask too. A source that is neither a server nor a classifier reads a file. */
  server?: {
    /** The hosts that it lists, in words. */
    lists: string;
    /** Each can come from `--NAME-ca` or `ENCAPI_NAME_CA`, and so on. */
    tlsFiles: ('ca' | 'cert' | 'key')[];
    /** Options that the import and the gate both take. */
    options?: SourceOption[];
  };
  /** Loads its file only when it is used, so that other commands start quickly. */
  load: () => Promise<{ open: (settings: never) => Source }>;
}

function manifestOptions(roleKey: string, environmentKey: string, place: string): SourceOption[] {
  return [
    { flags: '--role-key <key>', description: `the ${place} that holds the role`, default: roleKey },
    {
      flags: '--environment-key <key>',
      description: `the ${place} that holds the environment`,
      default: environmentKey,
    },
    { flags: '--domain <domain>', description: 'added to a name without a dot, to make the certname' },
  ];
}

/** A name is one word in lower case, because it becomes part of flags, props and variables. */
const KINDS = {
  cobbler: {
    title: 'Cobbler',
    summary: "Import Cobbler's hosts, with every class and parameter",
    example: 'encapi import cobbler --url http://cobbler.example.net --keep-as-read --into inventory.yaml',
    classifies: true,
    sharesDefaults: true,
    options: [
      { flags: '--keep-as-read', description: 'keep what Puppet gets today, also where Cobbler means something else' },
    ],
    server: {
      lists: "Cobbler's hosts",
      tlsFiles: ['ca'],
      options: [
        {
          flags: '--cobbler-script <kind>',
          description:
            "what today's script does with Cobbler's YAML: reshape (the default) drops class parameters and " +
            '"testing", and passthrough prints it as it is',
          choices: COBBLER_SCRIPTS,
        },
        { flags: '--primary-names', description: "take one name of each Cobbler system, not every interface's" },
      ],
    },
    load: () => import('./cobbler.ts'),
  },
  enc: {
    title: 'the old ENC',
    summary: 'Import what any ENC executable prints, just as Puppet reads it',
    example: 'encapi import enc --command /etc/puppetlabs/puppet/node.rb --hosts hosts.txt --into inventory.yaml',
    classifies: true,
    options: [
      { flags: '--command <path>', description: 'the executable, as external_nodes names it', isRequired: true },
      { flags: '--keep-as-read', description: 'changes nothing here: an executable is always imported so' },
    ],
    load: () => import('./enc.ts'),
  },
  puppetdb: {
    title: 'PuppetDB',
    summary: "Import PuppetDB's active nodes",
    example: 'encapi import puppetdb --url http://localhost:8080 --role-extension pp_role --role-prefix roles::',
    oneOf: [
      { flags: '--role-fact <name>', description: 'the fact that holds the role; dots lead into a structured fact' },
      { flags: '--role-extension <name>', description: 'the trusted extension that holds the role' },
    ],
    options: [{ flags: '--role-prefix <text>', description: 'put before a role that does not start with it' }],
    server: { lists: "PuppetDB's active nodes", tlsFiles: ['ca', 'cert', 'key'] },
    load: () => import('./puppetdb.ts'),
  },
  baremetalhost: {
    title: 'Metal3',
    summary: 'Import Metal3 BareMetalHost manifests, from a file or stdin',
    example: 'kustomize build hosts | encapi import baremetalhost --domain main.example.net',
    options: manifestOptions('encapi/role', 'encapi/environment', 'annotation or label'),
    load: () => import('./baremetalhost.ts'),
  },
  incus: {
    title: 'Incus',
    summary: 'Import Incus instances, from a file or stdin',
    example: 'incus list --format json | encapi import incus --domain main.example.net',
    options: manifestOptions('user.role', 'user.environment', 'config key'),
    load: () => import('./incus.ts'),
  },
} satisfies Record<string, SourceKind>;

export type SourceName = keyof typeof KINDS;
export type ServerName = {
  [Name in SourceName]: (typeof KINDS)[Name] extends { server: object } ? Name : never;
}[SourceName];

export const SOURCES: Record<SourceName, SourceKind> = KINDS;
export const SOURCE_NAMES = Object.keys(SOURCES) as SourceName[];
export const SERVER_NAMES = SOURCE_NAMES.filter((name) => SOURCES[name].server) as ServerName[];

/** The source that `ENCAPI_FALLBACK_URL` names. */
export const FALLBACK_SOURCE: ServerName = 'cobbler';

/** Hosts asked about at a time. Cobbler answers a few dozen lookups a second, and is still serving its own hosts. */
export const SOURCE_CONCURRENCY = 4;
