import { type Classification, classify } from '../../core/classification.ts';
import { type EncForm, encDocument } from '../../core/enc-document.ts';
import { type JsonObject, sameJson } from '../../core/json.ts';
import type { Classes } from '../../core/model.ts';
import type { FeedNode, FeedToken, Position } from '../store/feed.ts';

const NO_DEFAULTS: JsonObject = {};

/** One node in memory, with its documents written on first use. */
export class HeldNode {
  readonly certname: string;
  readonly role: string;
  readonly environment: string;
  readonly declaredEnvironment: string;
  readonly stack: string | null;
  /** When a lookup of it was last queued for the audit schema, in seconds. */
  recordedAt = 0;
  private readonly values: string;
  private rolesVersion = -1;
  private writtenWith = NO_DEFAULTS;
  private wire: string | undefined;
  private final: string | undefined;
  private finalMap: string | undefined;

  constructor(row: FeedNode, role: string, share: (text: string) => string) {
    this.certname = row.certname;
    this.role = share(role);
    this.environment = share(row.environment);
    this.declaredEnvironment = share(row.declared_environment);
    this.stack = row.stack && share(row.stack);
    this.values = row.values;
  }

  classify(roleDefaults: JsonObject, resolved?: JsonObject): Classification {
    const [params, classes] = JSON.parse(this.values) as [JsonObject, Classes];
    return classify({ role: this.role, environment: this.environment, params, classes }, roleDefaults, resolved);
  }

  document(form: EncForm, estate: Estate): string {
    if (this.rolesVersion !== estate.rolesVersion) {
      this.rolesVersion = estate.rolesVersion;
      const defaults = estate.defaultsOf(this);
      if (this.writtenWith !== defaults) this.wire = this.final = this.finalMap = undefined;
      this.writtenWith = defaults;
    }
    this[form] ??= encDocument(this.classify(this.writtenWith), form);
    return this[form];
  }
}

/** Everything that changed between two positions, loaded but not yet visible. */
export class Update {
  readonly position: Position;
  /** Whether it is the whole estate rather than a difference. */
  readonly whole: boolean;
  readonly nodes = new Map<string, HeldNode>();
  readonly deleted: string[] = [];
  readonly mixedCase: string[] = [];
  roles?: Map<string, JsonObject>;
  tokens?: FeedToken[];
  private readonly texts = new Map<string, string>();

  constructor(position: Position, whole: boolean) {
    this.position = position;
    this.whole = whole;
  }

  add(row: FeedNode): void {
    if (row.role === null) this.deleted.push(row.certname);
    else this.nodes.set(row.certname, new HeldNode(row, row.role, this.share));
    if (row.certname !== row.certname.toLowerCase()) this.mixedCase.push(row.certname);
  }

  /** One copy of each role, environment and stack name serves all nodes. */
  private readonly share = (text: string): string => {
    if (!this.texts.has(text)) this.texts.set(text, text);
    return this.texts.get(text) ?? text;
  };
}

/** What a replica serves from. */
export class Estate {
  position: Position | undefined;
  nodes = new Map<string, HeldNode>();
  roles = new Map<string, JsonObject>();
  /** Goes up with every change of a role, which spares a lookup the search for its own. */
  rolesVersion = 0;
  /** By the hash of the secret. */
  tokens = new Map<string, FeedToken>();
  /** Adopted certnames with upper case in them, by their lower-case form. */
  private readonly mixedCase = new Map<string, Set<string>>();

  /** Synchronous, so that no lookup can see part of an update. */
  apply(update: Update): void {
    if (update.whole) {
      this.nodes = update.nodes;
      this.mixedCase.clear();
    } else {
      for (const [certname, node] of update.nodes) this.nodes.set(certname, node);
      for (const certname of update.deleted) this.nodes.delete(certname);
    }
    for (const certname of update.mixedCase) {
      const folded = certname.toLowerCase();
      this.mixedCase.set(folded, (this.mixedCase.get(folded) ?? new Set<string>()).add(certname));
    }
    if (update.roles) {
      this.roles = this.keepingUnchanged(update.roles);
      this.rolesVersion++;
    }
    if (update.tokens) this.tokens = new Map(update.tokens.map((token) => [token.secret_hash, token]));
    this.position = update.position;
  }

  /** Nodes keep their written documents for as long as their role's defaults are the same object. */
  private keepingUnchanged(roles: Map<string, JsonObject>): Map<string, JsonObject> {
    for (const [name, held] of this.roles) if (sameJson(held, roles.get(name))) roles.set(name, held);
    return roles;
  }

  find(certname: string): HeldNode | undefined {
    const exact = this.nodes.get(certname);
    if (exact) return exact;
    const folded = certname.toLowerCase();
    const spellings = [folded, ...[...(this.mixedCase.get(folded) ?? [])].sort()];
    return spellings.map((spelling) => this.nodes.get(spelling)).find(Boolean);
  }

  defaultsOf(node: HeldNode): JsonObject {
    return this.roles.get(node.role) ?? NO_DEFAULTS;
  }
}
