import type { Effect } from '../../core/plan/effect.ts';
import type { Parting } from '../../core/plan/holds.ts';
import type { Outline } from '../../core/plan/outline.ts';
import type { Steps } from '../../core/plan/steps.ts';
import type { CommittedResource, ResourcePlan } from '../../core/schemas/resources.ts';
import type { PlannedWrite } from './earlier-effect.ts';

// What the changes of resources come to, whether they are of single records or of a stack.

export interface ProposedChange {
  /** Set if the change is of these nodes only. Otherwise the whole effect is its own. */
  certnames?: string[];
  outline?: Outline;
  exists?: string;
  users?: string[];
  parting?: Parting;
  notes: string[];
  warnings: ResourcePlan['warnings'];
}

export interface ResourceProposal extends PlannedWrite {
  changes: ProposedChange[];
  steps: Steps;
  effect: Effect;
  brake?: string;
  /** Writes it, and makes the state the holder under a new mark. */
  commit: () => Promise<Pick<CommittedResource, 'revision' | 'stack'>[]>;
}
