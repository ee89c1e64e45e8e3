import { EncapiError } from '../errors/encapi-error.ts';
import { declaredEnvironment } from '../model/placement.ts';
import type { Node } from '../model/records.ts';
import { DEFAULT_STACK } from '../model/records.ts';
import { counted, quote } from '../text/display.ts';
import type { Step } from './steps.ts';

// The brake refuses a change of many nodes unless it is released.

const BRAKE = { nodes: 10, share: 0.2 };

export const MASS_CHANGE_ADVICE = 'If that is intended, pass --allow-mass-change or set ENCAPI_ALLOW_MASS_CHANGE=1';

/** Why `steps` need an explicit go-ahead in `where`, which has `size` nodes before them. */
export function brakeReason(where: string, size: number, steps: Step<Node>[]): string | undefined {
  const deleted = steps.filter(({ after }) => !after).length;
  const moved = steps.filter(
    ({ before, after }) =>
      before &&
      after &&
      (before.role !== after.role || declaredEnvironment(before.placement) !== declaredEnvironment(after.placement)),
  ).length;
  if (deleted > 0 && deleted === size && deleted === steps.length) {
    return `this would empty ${where} by deleting ${counted(deleted, 'node')}`;
  }
  const affected = deleted + moved;
  if (affected <= BRAKE.nodes || affected <= size * BRAKE.share) return undefined;
  const share = Math.round((affected / size) * 100);
  return (
    `this would delete ${counted(deleted, 'node')} and change the role or environment of ${moved}: ` +
    `${affected} of the ${size} nodes (${share}%) in ${where}`
  );
}

/** Why `steps` need an explicit go-ahead in a stack of `size` nodes. */
export function stackBrakeReason(stack: string, size: number, steps: Step<Node>[]): string | undefined {
  const deleted = steps.filter(({ after }) => !after).length;
  // Two inventories that name no stack share this one, and each would replace the other.
  if (stack === DEFAULT_STACK && size > 0 && deleted === size && steps.length > deleted) {
    const advice = 'if these nodes are a set of their own, name the stacks, with --stack or the setting `stack`';
    return `stack ${quote(stack)} would keep none of its ${counted(size, 'node')}; ${advice}`;
  }
  return brakeReason(`stack ${quote(stack)}`, size, steps);
}

export function enforceBrake(reason: string | undefined, released: boolean): void {
  if (reason && !released) throw new EncapiError('mass_change', `${reason}. ${MASS_CHANGE_ADVICE}`);
}
