import { keyOf, type ResourceKind } from '../core/model/resources.ts';
import type { Value } from '../core/values/value.ts';

// What the resources that tofu has come to so far say about each record. Records and resources go by their keys.

/** A node or group, with the role that it gives its hosts. */
export type OwnedRecord = [key: string, role: Value | undefined];

export class PlannedRecords {
  /** By the key of a node or group: the resource that deletes it. */
  readonly deleters = new Map<string, string>();
  /** The same for the resource that declares it. */
  readonly declarers = new Map<string, string>();
  /** The nodes and groups that are in both. */
  readonly moving = new Set<string>();
  private readonly inState = new Set<string>();
  private readonly created = new Set<string>();
  private readonly certnamesInState: string[] = [];
  private readonly roles = new Map<string, Value | undefined>();
  /** By the name of a role that is to be deleted: the nodes and groups that use it now. */
  private readonly users = new Map<string, string[]>();

  /** With `isDestroy`, everything in the state is going. */
  constructor(private readonly isDestroy: boolean) {}

  /** Notes that the state holds a resource, or that the plan creates it. */
  note(half: 'inState' | 'created', kind: ResourceKind, name: string): void {
    const key = keyOf(kind, name);
    if (half === 'inState' && kind === 'node' && !this.inState.has(key)) this.certnamesInState.push(name);
    this[half].add(key);
  }

  noteRecords(side: 'deleters' | 'declarers', resource: string, records: OwnedRecord[]): void {
    for (const [key, role] of records) {
      this[side].set(key, resource);
      if (side === 'declarers') this.noteRole(key, role);
      if (this.deleters.has(key) && this.declarers.has(key)) this.moving.add(key);
    }
  }

  noteRole(key: string, role: Value | undefined): void {
    this.roles.set(key, role);
  }

  noteUsers(role: string, users: string[]): void {
    this.users.set(role, users);
  }

  isHandedOver(key: string): boolean {
    return this.inState.has(key) && this.created.has(key);
  }

  /** Whether a resource means to write it, even if that has failed. */
  isClaimed(key: string): boolean {
    return this.created.has(key) || this.declarers.has(key);
  }

  undeclaredCertnames(): string[] {
    return this.certnamesInState.filter((certname) => !this.isClaimed(keyOf('node', certname)));
  }

  /** A role that is to be deleted, with the nodes and groups that would keep it. */
  keptRole(): [role: string, users: string[]] | undefined {
    const kept = Array.from(this.users.keys(), (role): [string, string[]] => [role, this.keepersOf(role)]);
    return kept.find(([role, users]) => users.length > 0 && !this.isHandedOver(keyOf('role', role)));
  }

  /** The roles that are to be deleted and are in use, but only by what this plan deletes or moves. */
  abandonedRoles(): string[] {
    return [...this.users.keys()].filter((role) => this.keepersOf(role).length === 0);
  }

  private keepersOf(role: string): string[] {
    return (this.users.get(role) ?? []).filter((user) => {
      if (this.roles.has(user)) return this.roles.get(user) === role;
      return !this.deleters.has(user) && !(this.isDestroy && this.inState.has(user));
    });
  }
}
