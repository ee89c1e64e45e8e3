import type { RoleValues } from '../../core/classify/layering.ts';
import { listsClass } from '../../core/classify/members.ts';
import type { Role } from '../../core/model/records.ts';
import { sameValue } from '../../core/values/compare.ts';
import { type FeedRole, roleFromFeed } from '../store/feed-rows.ts';

/** A role as a replica holds it in memory. A change replaces the object. */
export class LoadedRole {
  private decoded: (RoleValues & Pick<Role, 'stack' | 'not_secret'>) | undefined;

  constructor(
    readonly row: FeedRole,
    readonly stack: string | null = null,
    readonly notSecret?: string[] | null,
  ) {}

  /** They are decoded on first use, so that a role which cannot be used harms no other. */
  get values(): RoleValues {
    this.decoded ??= { ...roleFromFeed(this.row), stack: this.stack, not_secret: this.notSecret ?? undefined };
    return this.decoded;
  }

  hasClass(name: string): boolean {
    const [, , classes] = this.row;
    return classes.toLowerCase().includes(name.toLowerCase()) && listsClass(JSON.parse(classes), name);
  }

  /** Whether it gives the same values. */
  equals(other: LoadedRole | undefined): boolean {
    return sameValue(this.row, other?.row);
  }
}

export const BARE_ROLE = new LoadedRole(['{}', null, '{}', null]);
