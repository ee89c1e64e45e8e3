import { EncapiError } from '../errors/encapi-error.ts';
import { KIND_NAMES, type Kind, type OwnedKind } from '../model/records.ts';
import { counted, quote, someOf } from '../text/display.ts';
import { PROVIDER_STATE } from './holds.ts';
import { deletedNames, nameOfStep, type Steps } from './steps.ts';

// A stack is held by the tofu state that last committed to it. Another state takes it only with a commit that changes
// nothing, and an apply without a state may not delete from it. A state is known by an id that it keeps for life.

/** Starts the id of a state of version 1, which stores no id. Such a state may have seeded a stack without holding it. */
export const RELEASED_STATE = 'released-';

export interface State {
  id: string;
  /** Set if a copy of it, which has the same id, has committed since it did. */
  isBehind?: boolean;
}

export function holds(state: State | undefined, holder?: string | null): boolean {
  return state !== undefined && state.id === holder && !state.isBehind;
}

/** Whether the state may change or delete what the stack has. */
export function mayChange(state: State, holder?: string | null): boolean {
  return holder ? holds(state, holder) : state.id.startsWith(RELEASED_STATE);
}

function lossOf(steps: Steps): string | undefined {
  const kind = (['node', 'group'] as const).find((each) => deletedNames(steps[each]).length > 0);
  const deleted = kind ? deletedNames(steps[kind]) : [];
  return kind && `delete ${counted(deleted.length, kind)} of it: ${someOf(deleted)}`;
}

function changeOf(steps: Steps): string | undefined {
  const kind = KIND_NAMES.findLast((each) => steps[each].length > 0);
  return (
    kind &&
    (lossOf(steps) ?? `write ${counted(steps[kind].length, kind)} of it: ${someOf(steps[kind].map(nameOfStep))}`)
  );
}

/** For an apply without a state. It may not delete from a stack that a state holds, nor change one that the provider holds. */
export function refuseStatelessApply(stack: string, holder: string, steps: Steps): void {
  const loss = holder.startsWith(PROVIDER_STATE) ? changeOf(steps) : lossOf(steps);
  if (!loss) return;
  throw new EncapiError(
    'held_by_other_state',
    `stack ${quote(stack)} is held by a tofu state, and this would ${loss}. If these are a set of their own, name ` +
      'another stack with --stack. To take the stack away from that state, pass --take-over',
  );
}

/** For a state that does not hold the stack. */
export function refuseChanges(stack: string, state: State, steps: Steps): void {
  const change = changeOf(steps);
  if (!change) return;
  const [reason, remedy] = state.isBehind
    ? [
        'has a later commit than this state, because a copy of the state has applied it',
        'go on from the state that has it',
      ]
    : ['was not seeded from this state', 'give each state a stack of its own, with the setting `stack`'];
  throw new EncapiError(
    'held_by_other_state',
    `stack ${quote(stack)} ${reason}, and this would ${change}; ${remedy}. If this state is the one to keep, first ` +
      `apply a configuration that changes nothing, or run tofu once with ENCAPI_TAKE_OVER=${stack}`,
  );
}

/** For an apply that would change records which resources of the provider hold. */
export function heldRecordsRefusal(stack: string, kind: Kind, names: string[]): EncapiError {
  return new EncapiError(
    'held_by_other_state',
    `this would take or delete ${counted(names.length, kind)} that a tofu state manages with encapi_${kind}: ` +
      `${someOf(names)}. Leave that to the state, and use another stack here. To take it away from the state, pass ` +
      `--take-over, or run tofu once with ENCAPI_TAKE_OVER=${stack}`,
  );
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
