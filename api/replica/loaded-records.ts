import { Groups, NO_GROUPS } from '../../core/match/groups.ts';
import { byName, type Group } from '../../core/model/records.ts';
import type { RetainedLayers } from '../../core/plan/lost-layers.ts';
import { sameValue } from '../../core/values/compare.ts';
import type { FeedToken, Position } from '../store/feed.ts';
import type { FeedNode } from '../store/feed-rows.ts';
import { type LoadedLayers, LoadedNode } from './loaded-node.ts';
import { BARE_ROLE, type LoadedRole } from './loaded-role.ts';

// A record is "retained" when the replica held it and the database has neither a row of it nor history that
// explains why. The database was then replaced or set back, and nobody deleted the record.

/** Its layers are as they were before the loss. The new database may have them with other values, or not yet. */
export interface RetainedNode extends LoadedLayers {
  node: LoadedNode;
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
  readonly nodes = new Map<string, LoadedNode>();
  readonly deleted: string[] = [];
  readonly mixedCase: string[] = [];
  /** In an update of all records: the nodes to retain. */
  readonly retainedNodes = new Map<string, RetainedNode>();
  /** Whether the database has, or has had, any node. */
  hasHeldNodes = false;
  roles?: Map<string, LoadedRole>;
  groups?: Group[];
  tokens?: { live: FeedToken[]; retained: RetainedToken[] };
  private readonly texts = new Map<string, string>();

  constructor(
    readonly position: Position,

    /** Whether it holds all records rather than a difference. */
    readonly whole: boolean,
  ) {}

  add(row: FeedNode): void {
    if (row.role === null) this.deleted.push(row.certname);
    else this.nodes.set(row.certname, new LoadedNode(row, this.share));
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

/** What the kept documents of all nodes may take besides their own values, and the least that one of them may. */
const KEPT_CHARACTERS = { all: 100_000_000, each: 640 };

function byHash<Token extends FeedToken>(tokens: Token[]): Map<string, Token> {
  return new Map(tokens.map((token) => [token.secret_hash, token]));
}

/** What a replica serves from. */
export class LoadedRecords {
  position: Position | undefined;
  hasHeldNodes = false;
  nodes = new Map<string, LoadedNode>();
  roles = new Map<string, LoadedRole>();
  groups = NO_GROUPS;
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
    if (update.groups) this.groups = this.keepingUnchangedGroups(update.groups);
    if (update.tokens) {
      this.tokens = byHash(update.tokens.live);
      this.retainedTokens = byHash(update.tokens.retained);
    }
    this.hasHeldNodes = update.hasHeldNodes;
    this.position = update.position;
  }

  /** Nodes keep their written documents for as long as their role and groups are the same objects. */
  private keepingUnchanged(roles: Map<string, LoadedRole>): Map<string, LoadedRole> {
    for (const [name, loaded] of this.roles) if (loaded.equals(roles.get(name))) roles.set(name, loaded);
    return roles;
  }

  private keepingUnchangedGroups(groups: Group[]): Groups {
    if (groups.length === 0) return NO_GROUPS;
    const loaded = byName(this.groups.all);
    return new Groups(groups.map((group) => [loaded.get(group.name)].find((old) => sameValue(old, group)) ?? group));
  }

  find(certname: string): LoadedNode | undefined {
    return this.inAnyCase(this.nodes, certname);
  }

  findRetained(certname: string): RetainedNode | undefined {
    return this.inAnyCase(this.retainedNodes, certname);
  }

  roleNamed(name: string | null | undefined): LoadedRole {
    return (name && this.roles.get(name)) || BARE_ROLE;
  }

  layersOf(node: LoadedNode): LoadedLayers {
    return { role: this.roleNamed(node.role), groups: node.groupsAmong(this.groups) };
  }

  /** The length up to which a node keeps its document. Beyond it, large shared values are held once. */
  get roomForDocument(): number {
    return Math.max(KEPT_CHARACTERS.each, KEPT_CHARACTERS.all / (this.nodes.size + this.retainedNodes.size));
  }

  /** By certname, for each retained node that gets values from a role or group. */
  retainedLayers(): Map<string, RetainedLayers> {
    const layers = Array.from(this.retainedNodes.values(), ({ node, role, groups }): [string, RetainedLayers] => [
      node.certname,
      { role: role.equals(BARE_ROLE) ? undefined : node.role, groups: groups.map(({ name }) => name) },
    ]);
    return new Map(layers.filter(([, { role, groups }]) => role !== undefined || groups.length > 0));
  }

  private inAnyCase<Entry>(entries: Map<string, Entry>, certname: string): Entry | undefined {
    const asAsked = entries.get(certname);
    if (asAsked) return asAsked;
    const folded = certname.toLowerCase();
    const spellings = [folded, ...[...(this.mixedCase.get(folded) ?? [])].sort()];
    return spellings.map((spelling) => entries.get(spelling)).find(Boolean);
  }
}
