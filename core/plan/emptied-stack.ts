import { DEFAULT_STACK, type OwnedKind } from '../model/records.ts';
import { counted, quote } from '../text/display.ts';
import { deletedNames, type Steps } from './steps.ts';

/**
 * Why steps need the brake released however small their stack is: they leave it none of what it has. `sizes` counts its
 * records before them. Its groups count only if it has no nodes. `isHolder` is set for the tofu state that holds it.
 */
export function emptiedStackReason(
  stack: string,
  sizes: Record<OwnedKind, number>,
  steps: Pick<Steps, OwnedKind>,
  isHolder = false,
): string | undefined {
  const kind = sizes.node > 0 ? 'node' : 'group';
  const size = sizes[kind];
  if (size === 0 || deletedNames(steps[kind]).length < size) return undefined;
  const written = steps.node.length + (kind === 'group' ? steps.group.length : 0);
  if (written === size) return `this would empty stack ${quote(stack)} by deleting ${counted(size, kind)}`;
  // Two inventories that name no stack share the default one, and each would replace the other.
  if (stack !== DEFAULT_STACK || isHolder) return undefined;
  const advice = 'if these nodes are a set of their own, name the stacks, with --stack or the setting `stack`';
  return `stack ${quote(stack)} would keep none of its ${counted(size, kind)}; ${advice}`;
}
