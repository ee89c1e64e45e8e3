import { documentOfNode, type EncForm } from '../../core/classify/enc-document.ts';
import { answerFailure, type FactFailure } from '../../core/classify/fact-failures.ts';
import { sharedLayers } from '../../core/classify/layering.ts';
import { isSameClass, listsClass } from '../../core/classify/members.ts';
import { type Groups, NO_GROUPS } from '../../core/match/groups.ts';
import type { Group, Node } from '../../core/model/records.ts';
import { type FeedNode, nodeFromFeed } from '../store/feed-rows.ts';
import { BARE_ROLE, type LoadedRole } from './loaded-role.ts';

/** The role and the groups of a node. */
export interface LoadedLayers {
  role: LoadedRole;
  groups: Group[];
  /** Set if rules on facts leave the node without an answer. */
  failure?: FactFailure;
}

const NONE: Group[] = [];

/** The groups for one host, whose facts are as `factsText` gives them. */
export function withFacts(groups: Groups, text: string | undefined): Groups {
  if (text === undefined || groups.sentFields.length === 0) return groups;
  const facts = JSON.parse(text);
  return groups.knowing(() => facts);
}

/** A node as a replica holds it in memory. A change replaces the object. */
export class LoadedNode implements FeedNode {
  readonly certname: string;
  readonly role: string;
  readonly environment: string;
  readonly declared_environment: string;
  readonly stack: string | null;
  readonly values: string;
  /** When a lookup of it was last queued for the audit schema, in seconds. */
  recordedAt = 0;
  /** Whether that lookup named a compiler. */
  isCompilerRecorded = false;
  private matchedAgainst = NO_GROUPS.id;
  private matchedFacts: string | undefined;
  private matchedRole = BARE_ROLE;
  private groups = NONE;
  private failure: FactFailure | undefined;
  private writtenWithRole = BARE_ROLE;
  private writtenWithGroups = NONE;
  private wire: string | undefined;
  private final: string | undefined;
  private finalMap: string | undefined;

  /** `share` gives the one copy of a name that all nodes use. */
  constructor(row: FeedNode, share: (text: string) => string) {
    this.certname = row.certname;
    this.role = share(row.role ?? '');
    this.environment = share(row.environment);
    this.declared_environment = share(row.declared_environment);
    this.stack = row.stack && share(row.stack);
    this.values = row.values;
  }

  toRow(): FeedNode {
    const { certname, role, environment, declared_environment, stack, values } = this;
    return { certname, role, environment, declared_environment, stack, values };
  }

  toRecord(form: 'whole' | 'plain' = 'whole'): Node {
    return nodeFromFeed(this, form);
  }

  /**
   * Its groups are the same list for as long as none of them changes. Matching waits for the first lookup, so a change of
   * groups is served at once however many nodes there are. `facts` are as `factsText` gives them.
   */
  layersAmong(all: Groups, role: LoadedRole, facts: string | undefined): LoadedLayers {
    const isCurrent =
      this.matchedAgainst === all.id &&
      (all.onFacts.size === 0 || (this.matchedFacts === facts && this.matchedRole === role));
    if (!isCurrent) this.match(all, role, facts);
    return { role, groups: this.groups, failure: this.failure };
  }

  private match(all: Groups, role: LoadedRole, facts: string | undefined): void {
    const groups = withFacts(all, facts);
    const node = this.toRecord(all.onFacts.size > 0 ? 'whole' : 'plain');
    const matching = groups.matching(node);
    const isSame = matching.length === this.groups.length && matching.every((group, at) => group === this.groups[at]);
    if (!isSame) this.groups = matching;
    this.failure = all.onFacts.size > 0 ? answerFailure(node, groups, sharedLayers(role.values, matching)) : undefined;
    this.matchedAgainst = all.id;
    this.matchedFacts = facts;
    this.matchedRole = role;
  }

  /** Whether it is the node's role or one of its own classes. The search of the text spares most nodes the parsing. */
  hasClass(name: string): boolean {
    if (isSameClass(this.role, name)) return true;
    return this.values.toLowerCase().includes(name.toLowerCase()) && listsClass(this.toRecord('plain').classes, name);
  }

  /** Its document without a resolver. That is kept for the next lookup if it takes at most `room` plus twice its own values. */
  document(form: EncForm, { role, groups }: LoadedLayers, room: number): string {
    if (this.writtenWithRole !== role || this.writtenWithGroups !== groups) {
      this.wire = this.final = this.finalMap = undefined;
      this.writtenWithRole = role;
      this.writtenWithGroups = groups;
    }
    const kept = this[form];
    if (kept !== undefined) return kept;
    const document = documentOfNode(this.toRecord(), sharedLayers(role.values, groups), form);
    if (document.length <= room + 2 * this.values.length) this[form] = document;
    return document;
  }
}
