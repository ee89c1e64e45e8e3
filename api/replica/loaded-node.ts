import { documentOfNode, type EncForm } from '../../core/classify/enc-document.ts';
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
}

const NONE: Group[] = [];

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
  private matchedAgainst = NO_GROUPS.id;
  private groups = NONE;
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
   * The groups that match it, lowest first. It is the same list for as long as none of them changes. Matching waits for
   * the first lookup, so a change of groups is served at once however many nodes there are.
   */
  groupsAmong(groups: Groups): Group[] {
    if (this.matchedAgainst === groups.id) return this.groups;
    const matching = groups.matching(this.toRecord('plain'));
    const isSame = matching.length === this.groups.length && matching.every((group, at) => group === this.groups[at]);
    if (!isSame) this.groups = matching;
    this.matchedAgainst = groups.id;
    return this.groups;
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
