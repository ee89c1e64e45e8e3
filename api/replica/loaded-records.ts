import { Groups, NO_GROUPS } from '../../core/match/groups.ts';
import { byName, type Group } from '../../core/model/records.ts';
import { sameValue } from '../../core/values/compare.ts';
import type { FeedToken, Position } from '../store/feed.ts';
import type { FeedNode } from '../store/feed-rows.ts';
import type { Installation } from '../store/retained.ts';
import { Generation } from './generation.ts';
import { LoadedNode } from './loaded-node.ts';
import type { LoadedRole } from './loaded-role.ts';
import type { Retained } from './retained.ts';

/** A token that the database has lost. */
export interface RetainedToken extends FeedToken {
  /** When a database last confirmed it, in milliseconds since 1970. */
  confirmedAt: number;
}

/** Everything that changed between two positions, loaded but not yet visible. */
export class Update {
  readonly nodes = new Map<string, LoadedNode>();
  readonly deleted: string[] = [];
  /** Whether the database has, or has had, any node. */
  hasHeldNodes = false;
  installation: Installation | null = null;
  roles?: Map<string, LoadedRole>;
  groups?: Group[];
  tokens?: FeedToken[];
  /** These two replace what the replica has, also in a difference. */
  retained?: Retained;
  retainedTokens: RetainedToken[] = [];
  private readonly texts = new Map<string, string>();

  constructor(
    readonly position: Position,

    /** Whether it holds all records rather than a difference. */
    readonly whole: boolean,
  ) {}

  add(row: FeedNode): void {
    if (row.role === null) this.deleted.push(row.certname);
    else this.nodes.set(row.certname, new LoadedNode(row, this.share));
  }

  private readonly share = (text: string): string => {
    if (!this.texts.has(text)) this.texts.set(text, text);
    return this.texts.get(text) ?? text;
  };
}

/** What the kept documents of all nodes may take besides their own values, and the least that one of them may. */
const KEPT_CHARACTERS = { all: 100_000_000, each: 640 };

function byHash<Token extends FeedToken>(tokens: Token[]): Map<string, Token> {
  return new Map(tokens.map((token) => [token.secret_hash, token]));
}

/** What a replica serves from: the generation that the database has now, and any that it retains. */
export class LoadedRecords extends Generation {
  position: Position | undefined;
  installation: Installation | null = null;
  hasHeldNodes = false;
  /** Those that are not revoked, by the hash of the secret. */
  tokens = new Map<string, FeedToken>();
  revokedTokens: FeedToken[] = [];
  retainedTokens = new Map<string, RetainedToken>();
  retained: Retained | undefined;

  /** The generation that answers for a host. There is none if the host needs what is lost. */
  sourceFor(certname: string, facts?: string): Generation | undefined {
    return this.retained ? this.retained.sourceFor(certname, this, facts) : this;
  }

  /** The fields that the rules of either generation read, and that compilers have to send. */
  get sentFields(): string[] {
    const { groups, retained } = this;
    return retained ? [...new Set([...groups.sentFields, ...retained.groups.sentFields])].sort() : groups.sentFields;
  }

  /** Synchronous, so that no lookup can see part of an update. */
  apply(update: Update): void {
    if (update.whole) {
      this.nodes = update.nodes;
      this.mixedCase.clear();
    } else {
      for (const [certname, node] of update.nodes) this.nodes.set(certname, node);
      for (const certname of update.deleted) this.nodes.delete(certname);
    }
    for (const certname of update.nodes.keys()) this.noteSpelling(certname);
    if (update.roles) this.roles = this.keepingUnchanged(update.roles);
    if (update.groups) this.groups = this.keepingUnchangedGroups(update.groups);
    if (update.tokens) {
      this.tokens = byHash(update.tokens.filter(({ revoked_at }) => !revoked_at));
      this.revokedTokens = update.tokens.filter(({ revoked_at }) => revoked_at);
    }
    this.retained = update.retained;
    this.retainedTokens = byHash(update.retainedTokens);
    this.hasHeldNodes = update.hasHeldNodes;
    this.installation = update.installation;
    this.position = update.position;
  }

  /** Nodes keep their written documents for as long as their role and groups are the same objects. */
  private keepingUnchanged(roles: Map<string, LoadedRole>): Map<string, LoadedRole> {
    for (const [name, loaded] of this.roles) {
      const read = roles.get(name);
      if (loaded.equals(read) && loaded.stack === read?.stack && sameValue(loaded.notSecret, read.notSecret))
        roles.set(name, loaded);
    }
    return roles;
  }

  private keepingUnchangedGroups(groups: Group[]): Groups {
    if (groups.length === 0) return NO_GROUPS;
    const loaded = byName(this.groups.all);
    return new Groups(groups.map((group) => [loaded.get(group.name)].find((old) => sameValue(old, group)) ?? group));
  }

  /** The length up to which a node keeps its document. Beyond it, large shared values are held once. */
  get roomForDocument(): number {
    return Math.max(KEPT_CHARACTERS.each, KEPT_CHARACTERS.all / (this.nodes.size + (this.retained?.nodes.size ?? 0)));
  }
}
