import { applyBlocks, commitBlock } from './apply.ts';
import type { Block, BlockInputs } from './block.ts';
import { lateBlocks } from './late.ts';
import { planBlocks } from './plan.ts';
import { stateBlocks } from './state.ts';

// The Terraform blocks that talk to the server. The constructs and `encapi synth` are both made of them.
// Types and names of resources are part of users' state, so they never change.

/** Constructs do without the commit, because theirs is a construct that users can refer to. */
export function estateBlocks(inputs: BlockInputs, { withCommit = true } = {}): Block[] {
  return [
    ...stateBlocks(inputs),
    ...lateBlocks(inputs),
    ...planBlocks(inputs),
    ...(withCommit ? [commitBlock(inputs)] : []),
    ...applyBlocks(inputs),
  ];
}
