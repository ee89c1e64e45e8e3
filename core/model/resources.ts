import type { Kind } from './records.ts';

// A resource is what one block of the provider manages: a single record, or a whole stack.

export const RESOURCE_KINDS = ['environment', 'role', 'group', 'node', 'stack'] as const satisfies (Kind | 'stack')[];
export type ResourceKind = (typeof RESOURCE_KINDS)[number];

/** The digest of a role or environment that a resource only names. Such a resource leaves any definition alone. */
export const ONLY_NAMED = '';
