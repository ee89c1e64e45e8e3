import type { FeedNode, FeedToken, Position } from '../store/feed.ts';
import { BARE_ROLE, LoadedNode, type LoadedRole } from './loaded-node.ts';

// A record is "retained" when the replica held it and the database has neither a row of it nor history that
// explains why. The database was then replaced or set back, and nobody deleted the record.

export interface RetainedNode {
  node: LoadedNode;
  /** The role as it was before the loss. The new database may have the role with other defaults, or none yet. */
  role: LoadedRole;
  /** When a database last confirmed it, in milliseconds since 1970. */
  confirmedAt: number;
  /** `committedAt` of the last position at which it existed. An earlier deletion was of an earlier node of that name. */
  existedAt: number;
}

export interface RetainedToken extends FeedToken {
  confirmedAt: number;
}

/** Everything that changed between two positions, loaded but not yet visible. */
export class Update {
  readonly position: Position;
  /** Whether it holds all records rather than a difference. */
  readonly whole: boolean;
  readonly nodes = new Map<string, LoadedNode>();
  readonly deleted: string[] = [];
  readonly mixedCase: string[] = [];
  /** In an update of all records: the nodes to retain. */
  readonly retainedNodes = new Map<string, RetainedNode>();
  /** Whether the database has, or has had, any node. */
  hasHeldNodes = false;
  roles?: Map<string, LoadedRole>;
  tokens?: { live: FeedToken[]; retained: RetainedToken[] };
  private readonly texts = new Map<string, string>();

  constructor(position: Position, whole: boolean) {
    this.position = position;
    this.whole = whole;
  }

  add(row: FeedNode): void {
    if (row.role === null) this.deleted.push(row.certname);
    else this.nodes.set(row.certname, new LoadedNode(row, row.role, this.share));
    this.noteSpelling(row.certname);
  }

  retain(retained: RetainedNode): void {
    this.retainedNodes.set(retained.node.certname, retained);
    this.noteSpelling(retained.node.certname);
  }

  readonly share = (text: string): string => {
    if (!this.texts.has(text)) this.texts.set(text, text);
    return this.texts.get(text) ?? text;
  };

  private noteSpelling(certname: string): void {
    if (certname !== certname.toLowerCase()) this.mixedCase.push(certname);
  }
}

function byHash<Token extends FeedToken>(tokens: Token[]): Map<string, Token> {
  return new Map(tokens.map((token) => [token.secret_hash, token]));
}

/** What a replica serves from. */
export class LoadedRecords {
  position: Position | undefined;
  hasHeldNodes = false;
  nodes = new Map<string, LoadedNode>();
  roles = new Map<string, LoadedRole>();
  /** By the hash of the secret. */
  tokens = new Map<string, FeedToken>();
  retainedNodes = new Map<string, RetainedNode>();
  retainedTokens = new Map<string, RetainedToken>();
  /** Adopted certnames with upper case in them, by their lower-case form. */
  private readonly mixedCase = new Map<string, Set<string>>();

  /** Synchronous, so that no lookup can see part of an update. */
  apply(update: Update): void {
    if (update.whole) {
      this.nodes = update.nodes;
      this.retainedNodes = update.retainedNodes;
      this.mixedCase.clear();
    } else {
      for (const [certname, node] of update.nodes) this.nodes.set(certname, node);
      for (const certname of update.deleted) this.nodes.delete(certname);
      if (this.retainedNodes.size > 0) {
        for (const certname of [...update.nodes.keys(), ...update.deleted]) this.retainedNodes.delete(certname);
      }
    }
    for (const certname of update.mixedCase) {
      const folded = certname.toLowerCase();
      this.mixedCase.set(folded, (this.mixedCase.get(folded) ?? new Set<string>()).add(certname));
    }
    if (update.roles) this.roles = this.keepingUnchanged(update.roles);
    if (update.tokens) {
      this.tokens = byHash(update.tokens.live);
      this.retainedTokens = byHash(update.tokens.retained);
    }
    this.hasHeldNodes = update.hasHeldNodes;
    this.position = update.position;
  }

  /** Nodes keep their written documents for as long as their role is the same object. */
  private keepingUnchanged(roles: Map<string, LoadedRole>): Map<string, LoadedRole> {
    for (const [name, loaded] of this.roles) {
      const { text, exact } = roles.get(name) ?? {};
      if (loaded.text === text && loaded.exact === exact) roles.set(name, loaded);
    }
    return roles;
  }

  find(certname: string): LoadedNode | undefined {
    return this.inAnyCase(this.nodes, certname);
  }

  findRetained(certname: string): RetainedNode | undefined {
    return this.inAnyCase(this.retainedNodes, certname);
  }

  roleOf(node: LoadedNode): LoadedRole {
    return this.roles.get(node.role) ?? BARE_ROLE;
  }

  /** The role of each retained node that gets defaults from it, by certname. */
  retainedRolesWithDefaults(): Map<string, string> {
    const nodes = [...this.retainedNodes.values()].filter(({ role }) => role.text !== BARE_ROLE.text);
    return new Map(nodes.map(({ node }) => [node.certname, node.role]));
  }

  private inAnyCase<Entry>(entries: Map<string, Entry>, certname: string): Entry | undefined {
    const exact = entries.get(certname);
    if (exact) return exact;
    const folded = certname.toLowerCase();
    const spellings = [folded, ...[...(this.mixedCase.get(folded) ?? [])].sort()];
    return spellings.map((spelling) => entries.get(spelling)).find(Boolean);
  }
}
