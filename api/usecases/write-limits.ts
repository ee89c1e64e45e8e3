import { SensitiveFields } from '../../core/plan/sensitive.ts';
import type { Steps } from '../../core/plan/steps.ts';
import type { Shared } from '../../core/plan/transition.ts';
import type { Db } from '../store/tables.ts';
import { readEffect } from './effect.ts';
import { refuseNewSecrets } from './secrets.ts';
import { refuseEffectOutside, refuseStepsOutside } from './stack-tokens.ts';

/** What a request may not write, by its token and by the settings of the server. */
export interface WriteLimits {
  /** The pattern of a token that is limited to some stacks. It may change nothing that a host outside them gets. */
  tokenStacks?: string;
  /** Set while lookups need no token. No secret may then be added in clear text. */
  areLookupsOpen: boolean;
  /** The fields that tofu marks as sensitive. They count as secrets. */
  sensitive?: string[];
  isRevert?: boolean;
}

export async function refuseStepsPastLimits(
  tx: Db,
  limits: WriteLimits,
  steps: Steps,
  readShared: () => Promise<Shared>,
): Promise<void> {
  const { tokenStacks, areLookupsOpen, sensitive } = limits;
  if (tokenStacks) await refuseStepsOutside(tx, tokenStacks, await readShared(), steps);
  if (!areLookupsOpen) return;
  const advice = limits.isRevert ? 'Write the record again, in place of the revert. ' : '';
  await refuseNewSecrets(tx, steps, sensitive?.length ? new SensitiveFields(sensitive) : undefined, advice);
}

/** The effect of steps, unless they are past the limits. */
export async function readAllowedEffect(
  tx: Db,
  limits: WriteLimits,
  shared: Shared,
  steps: Steps,
): ReturnType<typeof readEffect> {
  await refuseStepsPastLimits(tx, limits, steps, async () => shared);
  const read = await readEffect(tx, shared, steps);
  if (limits.tokenStacks) refuseEffectOutside(limits.tokenStacks, read.effect);
  return read;
}
