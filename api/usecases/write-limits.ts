import type { Steps } from '../../core/plan/steps.ts';
import type { Shared } from '../../core/plan/transition.ts';
import type { Db } from '../store/tables.ts';
import { readEffect } from './effect.ts';
import { refuseEffectOutside, refuseStepsOutside } from './stack-tokens.ts';

/** What a request may not write, by its token and by the settings of the server. */
export interface WriteLimits {
  /** The pattern of a token that is limited to some stacks. It may change nothing that a host outside them gets. */
  tokenStacks?: string;
}

/** The effect of steps, unless they are past the limits. */
export async function readAllowedEffect(
  tx: Db,
  { tokenStacks }: WriteLimits,
  shared: Shared,
  steps: Steps,
): ReturnType<typeof readEffect> {
  if (tokenStacks) await refuseStepsOutside(tx, tokenStacks, shared, steps);
  const read = await readEffect(tx, shared, steps);
  if (tokenStacks) refuseEffectOutside(tokenStacks, read.effect);
  return read;
}
