import { quote } from '../../core/text/display.ts';
import { matchesWildcard } from '../../core/text/wildcard.ts';
import { stackProblem } from '../../core/validate/names.ts';
import type { Author } from '../store/transactions.ts';

const SCOPES = ['compiler', 'read', 'testing', 'override', 'full'];
const STACK_SCOPE = 'stack:';

export interface Caller extends Pick<Author, 'actor' | 'via'> {
  /** One of `SCOPES`, or `stack:PATTERN`. */
  scope: string;
}

interface Requirement {
  /** Besides `full`. With `this stack`, the token's pattern must fit the stack that the request names. */
  scopes: string[];
  who: string;
  /** Whether it needs a token only with ENCAPI_REQUIRE_READ_TOKEN. */
  isOpen?: true;
  isWrite?: true;
}

const REQUIREMENTS = {
  public: { scopes: [], who: 'anyone' },
  lookup: {
    scopes: ['compiler', 'read', 'stack'],
    who: 'anyone; with ENCAPI_REQUIRE_READ_TOKEN, a compiler, read, stack or full token',
    isOpen: true,
  },
  facts: { scopes: ['compiler'], who: 'a compiler or full token, or the certificate of a compiler' },
  read: {
    scopes: ['read', 'stack'],
    who: 'anyone; with ENCAPI_REQUIRE_READ_TOKEN, a read, stack or full token',
    isOpen: true,
  },
  history: { scopes: ['read', 'stack'], who: 'a read, stack or full token' },
  plan: { scopes: ['read', 'this stack'], who: 'a read or full token, or one for this stack' },
  move: { scopes: ['testing', 'override'], who: 'a testing, override or full token', isWrite: true },
  testing: { scopes: ['testing'], who: 'a testing or full token', isWrite: true },
  override: { scopes: ['override'], who: 'an override or full token', isWrite: true },
  report: { scopes: ['stack'], who: 'a stack or full token', isWrite: true },
  node: { scopes: ['stack'], who: 'a full token, or one for the stack of this node', isWrite: true },
  apply: { scopes: ['this stack'], who: 'a full token, or one for this stack', isWrite: true },
  full: { scopes: [], who: 'a full token', isWrite: true },
} satisfies Record<string, Requirement>;

/** What a route asks of its caller. */
export type Access = keyof typeof REQUIREMENTS;

function requirementOf(access: Access): Requirement {
  return REQUIREMENTS[access];
}

export const WHO_MAY = Object.fromEntries(
  Object.entries(REQUIREMENTS).map(([access, { who }]) => [access, who]),
) as Record<Access, string>;

export function scopeProblem(scope: string): string | undefined {
  if (!scope.startsWith(STACK_SCOPE))
    return SCOPES.includes(scope) ? undefined : `${quote(scope)} is not ${SCOPES.join(', ')} or stack:PATTERN`;
  const pattern = scope.slice(STACK_SCOPE.length);
  return stackProblem(pattern.replaceAll('*', 'x')) && stackProblem(pattern);
}

export function isWrite(access: Access): boolean {
  return requirementOf(access).isWrite === true;
}

/** Whether anyone may call such a route, as long as reads need no token. */
export function isOpen(access: Access): boolean {
  return requirementOf(access).isOpen === true;
}

/** The pattern of the stacks that the caller may write to, if its token is limited to some. */
export function stacksOf(caller: Caller | undefined): string | undefined {
  return caller?.scope.startsWith(STACK_SCOPE) ? caller.scope.slice(STACK_SCOPE.length) : undefined;
}

/** Whether the caller is shown the history, and the secrets that are stored in clear text. */
export function readsAll(caller: Caller | undefined): boolean {
  return caller !== undefined && permits(caller, 'history');
}

/** `stack` is the stack that the request names, if any. The use case checks which stack owns a node. */
export function permits(caller: Caller, access: Access, stack?: string): boolean {
  if (caller.scope === 'full' || access === 'public') return true;
  const { scopes } = requirementOf(access);
  const pattern = stacksOf(caller);
  if (pattern === undefined) return SCOPES.includes(caller.scope) && scopes.includes(caller.scope);
  return scopes.includes('stack') || (scopes.includes('this stack') && !!stack && matchesWildcard(pattern, stack));
}
