import type { EncAnswer } from '../core/classify/enc-answer.ts';
import type { Problem } from '../core/errors/problem.ts';
import type { DesiredNode } from '../core/schemas/stacks.ts';
import type { HostNote } from '../inventory/from-import.ts';
import type { Variables } from '../io/variables.ts';

// A source is another system that knows hosts. The import, the gate and the fallback reach each through this interface.

export interface HostList {
  /** As the source spells them. */
  certnames: string[];
  /** For an import from a source without `classify`: the nodes that the list itself describes. */
  nodes?: DesiredNode[];
  /** For an import: what to say about single hosts. */
  hostNotes?: HostNote[];
  /** For the gate: what to say about the list as a whole. */
  notes?: string[];
}

/**
 * What an answer is for, which decides what becomes of a scalar that Puppet has no value for, such as a date. In an
 * `answer`, which is compared or passed on, it stays as it was written. For an `import` it becomes text, with a note.
 */
export type Purpose = 'answer' | 'import';

export interface SourceAnswer extends EncAnswer {
  /** For an import. A path leads into the ENC document, such as `parameters.rack`. An empty one means the whole host. */
  notes?: Problem[];
}

export interface Source {
  hosts: () => Promise<HostList>;
  /** What a source that is a classifier gives a host today. For a host that it does not know, the answer is blank. */
  classify?: (certname: string, purpose: Purpose, signal?: AbortSignal) => Promise<SourceAnswer>;
  /** What a source that stores facts has for a host, if anything. */
  facts?: (certname: string) => Promise<StoredFacts | undefined>;
}

export interface StoredFacts {
  /**
   * A JSON list of one object, whose `facts` has the facts and whose `trusted` has the trusted ones. It stays text,
   * because `JSON.parse` would round large integers and read `1.0` as `1`.
   */
  json: string;
  /** The environment from which the agent last sent them. */
  environment: string | undefined;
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
export function noEnvironmentNote(lacking: string): string {
  return `it has no ${lacking}; imported as testing, in which the agent chooses`;
}
