import { quote } from '../../core/text/display.ts';
import { stackProblem } from '../../core/validate/names.ts';
import type { Author } from '../store/transactions.ts';

/** What a route asks of its caller. */
export type Access = 'public' | 'read' | 'history' | 'plan' | 'testing' | 'report' | 'node' | 'apply' | 'full';

export interface Caller extends Pick<Author, 'actor' | 'via'> {
  /** `read`, `testing`, `stack:NAME` or `full`. */
  scope: string;
}

const STACK_SCOPE = 'stack:';

export function scopeProblem(scope: string): string | undefined {
  if (scope.startsWith(STACK_SCOPE)) return stackProblem(scope.slice(STACK_SCOPE.length));
  return ['read', 'testing', 'full'].includes(scope)
    ? undefined
    : `${quote(scope)} is not read, testing, stack:NAME or full`;
}

export const WHO_MAY: Record<Access, string> = {
  public: 'anyone',
  read: 'anyone; with ENCAPI_REQUIRE_READ_TOKEN, a read, stack or full token',
  history: 'a read, stack or full token',
  plan: 'a read or full token, or one for this stack',
  testing: 'a testing or full token',
  report: 'a stack or full token',
  node: 'a full token, or one for the stack of this node',
  apply: 'a full token, or one for this stack',
  full: 'a full token',
};

export function isWrite(access: Access): boolean {
  return ['testing', 'report', 'node', 'apply', 'full'].includes(access);
}

/** Returns the one stack that the caller may write to, if its token is for a stack. */
export function stackOf(caller: Caller | undefined): string | undefined {
  return caller?.scope.startsWith(STACK_SCOPE) ? caller.scope.slice(STACK_SCOPE.length) : undefined;
}

export function seesHistory(caller: Caller | undefined): boolean {
  return caller !== undefined && permits(caller, 'history');
}

/** `stack` is the stack that the request names, if any. The use case checks which stack owns a node. */
export function permits({ scope }: Caller, access: Access, stack?: string): boolean {
  if (scope === 'full' || access === 'public') return true;
  if (scope === 'testing') return access === 'testing';
  if (scope === 'read') return access === 'read' || access === 'history' || access === 'plan';
  if (access === 'plan' || access === 'apply') return Boolean(stack) && scope === STACK_SCOPE + stack;
  return scope.startsWith(STACK_SCOPE) && ['read', 'history', 'report', 'node'].includes(access);
}
