import type { Classification } from '../core/classify/classification.ts';
import type { EncAnswer, EncResult } from '../core/classify/enc-answer.ts';
import type { EncForm } from '../core/classify/enc-document.ts';
import type { HostFacts } from '../core/gate/facts.ts';
import type { CompiledCatalog } from '../core/gate/other-compilers.ts';
import type { Doubt } from '../core/gate/unproved.ts';
import type { DeclaredNode } from '../core/model/declarations.ts';
import type { HostNote, Note } from '../inventory/from-import.ts';
import type { Variables } from '../io/variables.ts';

// A source is another system that knows hosts. The import, the gate and the fallback reach each through this interface.

export interface HostList {
  /** As the source spells them. */
  certnames: string[];
  /** For an import from a source that is no classifier: the nodes that the list itself describes. */
  nodes?: DeclaredNode[];
  /** For an import: what to say about single hosts. */
  hostNotes?: HostNote[];
  /** For the gate: what to say about the list as a whole. */
  notes?: string[];
  /** The names are those of certificates, which services have too. */
  areCertificates?: boolean;
}

/** What Puppet gets for a host today. */
export type Today = EncResult & {
  /** The classes with the parameters that the source holds for them, where a script keeps those from Puppet. */
  heldClasses?: EncAnswer['classes'];
  /** Why Puppet may get another answer than this one. */
  doubts?: Doubt[];
};

export interface DeclareOptions {
  /** Chooses among a host's classes. */
  roleOf: (classes: string[]) => string | null;
  /** Whether the node must give Puppet just what it gets today, even where the source means something else. */
  keepAsRead?: boolean;
}

/** A source that says what each host gets. Each method rejects if the source cannot be asked. */
export interface OldClassifier {
  /** For the gate. `certname` is in lower case, as Puppet asks. */
  today: (certname: string) => Promise<Today>;
  /** For an import. `host` is as a list spells it. */
  declare: (host: string, options: DeclareOptions) => Promise<{ node: DeclaredNode; notes: Note[] }>;
  /** For the fallback. */
  passOn?: (certname: string, form: EncForm, signal: AbortSignal) => Promise<PassedOn>;
  /** What the gate should say about the answers of `today` so far. */
  notes: () => string[];
  /** Ends the processes that `today` has started. Whoever calls `today` must call this at the end. */
  close: () => void;
}

export interface PassedOn {
  classification: Classification;
  /** False if this is what the source answers for any name that it does not know. */
  isKnown: boolean;
}

export interface Source {
  /** Absent if it cannot list its hosts. */
  hosts?: () => Promise<HostList>;
  /** The hosts that it has dropped from its list only because they have been silent for long. */
  expiredHosts?: () => Promise<string[]>;
  /** Who compiled each host's last catalog, and when. */
  catalogs?: () => Promise<CompiledCatalog[]>;
  classifier?: OldClassifier;
  /** What a source that stores facts has for a host, if anything. */
  facts?: (certname: string) => Promise<HostFacts | undefined>;
}

/** What opens a source. The flags of its own, as the registry declares them, come along in camel case. */
export interface SourceSettings {
  /** Of a source that is a server. */
  server: ServerSettings;
  /** Of a source that is a file. Without it, stdin is read. */
  file?: string;
  env: Variables;
}

export interface ServerSettings {
  url: string;
  /** Paths of PEM files. */
  ca?: string;
  cert?: string;
  key?: string;
  /** For connecting, and for each wait for more of the answer. @default 30000 */
  timeoutMs?: number;
  /** @default 2 */
  retries?: number;
  /** A longer answer is a failure. */
  maxBytes?: number;
}

/** The note for a host that is imported without an environment. `lacking` is the source's word for one. */
export function noEnvironmentNote(lacking: string): Note {
  return { cause: `it has no ${lacking}; imported as testing, in which the agent chooses` };
}

/** `--map-role`: from what a source calls a role to its class. */
export type RoleMap = Map<string, string>;

/** The kinds of script that stand between Cobbler and Puppet. The first is assumed. */
export const COBBLER_SCRIPTS = ['reshape', 'passthrough'] as const;
export type CobblerScript = (typeof COBBLER_SCRIPTS)[number];
