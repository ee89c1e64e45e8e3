import { printable } from '../text/display.ts';
import type { Kind } from './records.ts';

// A resource is what one block of the provider manages: a single record, or a whole stack.

export const RESOURCE_KINDS = ['environment', 'role', 'group', 'node', 'stack'] as const satisfies (Kind | 'stack')[];
export type ResourceKind = (typeof RESOURCE_KINDS)[number];

/** Names a resource in messages and in maps, as in `node web01.example.net`. */
export function keyOf(kind: ResourceKind, name: string): string {
  return `${kind} ${printable(name)}`;
}

/** The digest of a role or environment that a resource only names. Such a resource leaves any definition alone. */
export const ONLY_NAMED = '';
