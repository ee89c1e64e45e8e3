import { matchesWildcard } from '../text/wildcard.ts';

// The stacks of a token with the scope `stack:PATTERN`.

export function isWithin(pattern: string, stack: string | null | undefined): boolean {
  return typeof stack === 'string' && matchesWildcard(pattern, stack);
}

/** The stack that gets what the token creates without naming one. There is none if several can fit the pattern. */
export function soleStack(pattern: string | undefined): string | undefined {
  return pattern?.includes('*') ? undefined : pattern;
}
