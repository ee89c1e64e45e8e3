import { EncapiError } from '../errors/encapi-error.ts';
import { imposesEnvironment } from '../model/node-fields.ts';
import { declaredEnvironment } from '../model/placement.ts';
import type { Node, Role } from '../model/records.ts';
import { DEFAULT_STACK } from '../model/records.ts';
import { counted, quote } from '../text/display.ts';
import { isEmpty } from '../values/json.ts';
import type { Step, Steps } from './steps.ts';

// The brake refuses a change of many nodes unless it is released.

const BRAKE = { nodes: 10, share: 0.2 };

export const MASS_CHANGE_ADVICE = 'If that is intended, pass --allow-mass-change or set ENCAPI_ALLOW_MASS_CHANGE=1';

/** The environment that Puppet is told to use once any override has ended. */
function imposedEnvironment(node: Node): string | undefined {
  const environment = declaredEnvironment(node.placement);
  return imposesEnvironment(node, environment) ? environment : undefined;
}

/** Why `steps` need an explicit go-ahead in `where`, which has `size` nodes before them. */
export function brakeReason(where: string, size: number, steps: Step<Node>[]): string | undefined {
  const deleted = steps.filter(({ after }) => !after).length;
  const moved = steps.filter(
    ({ before, after }) =>
      before && after && (before.role !== after.role || imposedEnvironment(before) !== imposedEnvironment(after)),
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

/** Whether a stack is small enough to be deleted as a whole without a go-ahead. */
export function isSmallRetirement(steps: Step<Node>[]): boolean {
  return steps.length <= BRAKE.nodes;
}

/** Why `steps` need an explicit go-ahead in a stack of `size` nodes. `isHolder` is set for the state that holds it. */
export function stackBrakeReason(
  stack: string,
  size: number,
  steps: Step<Node>[],
  isHolder = false,
): string | undefined {
  const deleted = steps.filter(({ after }) => !after).length;
  // Two inventories that name no stack share this one, and each would replace the other.
  if (stack === DEFAULT_STACK && !isHolder && size > 0 && deleted === size && steps.length > deleted) {
    const advice = 'if these nodes are a set of their own, name the stacks, with --stack or the setting `stack`';
    return `stack ${quote(stack)} would keep none of its ${counted(size, 'node')}; ${advice}`;
  }
  return brakeReason(`stack ${quote(stack)}`, size, steps);
}

/**
 * Why `steps` need an explicit go-ahead after the database has lost nodes: one would come back before the defaults of its
 * role have. `retained` gives the role of each lost node that is still served with defaults.
 */
export function lostDefaultsReason(
  steps: Steps,
  storedRoles: Map<string, Role>,
  retained: Map<string, string>,
): string | undefined {
  const written = new Map(steps.role.map(({ after }) => [after?.name, after]));
  const isBare = (role: Role | undefined): boolean => !role?.stack && isEmpty(role?.default_params ?? {});
  const node = steps.node.find(
    ({ after }) =>
      after &&
      retained.get(after.certname) === after.role &&
      isBare(written.get(after.role) ?? storedRoles.get(after.role)),
  )?.after;
  return (
    node &&
    `${node.certname} would come back without the defaults of ${node.role}, which the database has lost; ` +
      'first apply the stack that defines that role, or set them with encapi role set'
  );
}

export function enforceBrake(reason: string | undefined, released: boolean, ...advice: string[]): void {
  if (reason && !released) throw new EncapiError('mass_change', [reason, MASS_CHANGE_ADVICE, ...advice].join('. '));
}
