import { EncapiError } from '../errors/encapi-error.ts';
import type { OwnedKind } from '../model/records.ts';
import { counted, quote, someOf } from '../text/display.ts';

// A stack is held by the tofu state that last committed to it. No other state, and no apply without a state, may delete
// its nodes or groups. A state is known by an id that it keeps for life.

/** Starts the id of a state of version 1, which stores no id. Such a state may have seeded a stack without holding it. */
export const RELEASED_STATE = 'released-';

/** `state` is missing for an apply without tofu, and `holder` for a stack that no state holds. */
export function mayDeleteNodes(state: string | undefined, holder: string | undefined): boolean {
  return holder === undefined ? state === undefined || state.startsWith(RELEASED_STATE) : state === holder;
}

export function deletionRefusal(
  stack: string,
  state: string | undefined,
  kind: OwnedKind,
  deleted: string[],
): EncapiError {
  const loss = `this would delete ${counted(deleted.length, kind)} of it: ${someOf(deleted)}`;
  const message =
    state === undefined
      ? `stack ${quote(stack)} is held by a tofu state, and ${loss}. If these ${kind}s are a set of their own, name another ` +
        'stack with --stack. To take the stack away from that state, pass --take-over'
      : `stack ${quote(stack)} was not seeded from this state, and ${loss}. Give each state a stack of its own, with the ` +
        `setting \`stack\`. If this state replaces whatever seeded it, run tofu once with ENCAPI_TAKE_OVER=${stack}`;
  return new EncapiError('held_by_other_state', message);
}

/** For a state that names another stack than before, and does not declare all the nodes and groups of the former one. */
export function orphanRefusal(former: string, stack: string, kind: OwnedKind, left: string[]): EncapiError {
  return new EncapiError(
    'conflict',
    `this state seeded stack ${quote(former)} and now names ${quote(stack)}, which would leave ` +
      `${counted(left.length, kind)} behind: ${someOf(left)}. Rename the stack in one apply, and remove ${kind}s in ` +
      'another. If this state is a copy of one that is still in use, start it afresh',
  );
}

/**
 * A module under a new key is a new state, and the old one is destroyed. Once an apply has started on the new one, tofu
 * ignores a `moved` block.
 */
export const RENAMED_KEY_ADVICE = {
  inPlan: "If you renamed a module's key, add a `moved` block instead",
  inDestroy: "If you renamed a module's key, remove the old instance with `tofu state rm` instead, and apply again",
};

/** For a commit that would undo a change on the server which its plan could not show. */
export function unseenDriftRefusal(stack: string): EncapiError {
  return new EncapiError(
    'stale_plan',
    `stack ${quote(stack)} has changed on the server since the last apply from this state. The plan could not show ` +
      'that, because the module had to wait for another resource. Plan again, or remove depends_on from the module',
  );
}
