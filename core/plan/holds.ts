import { EncapiError } from '../errors/encapi-error.ts';
import { keyOf, type ResourceKind } from '../model/resources.ts';
import type { ResourceChange, Revision } from '../schemas/resources.ts';
import { printable } from '../text/display.ts';
import { isOlder, runOf } from './marks.ts';

// Who may write a resource. The state that wrote it last holds it: that state and the server have the same mark.
//
// When a block is renamed or replaced, tofu deletes the resource at one address and creates it at another, in either order.
// The plan tells the server of that with a handover. The deletion then leaves the resource, and the creation takes it.
//
// A deferral is a handover that may not come: an unknown certname may turn out to be the deleted one, or the nodes of a role
// have yet to leave it. The provider repeats such a deletion when its apply ends, unless another address has claimed the record.
// If the apply has failed before it came to all its nodes, the record stays until no host needs it.

export interface Hold {
  mark: string | null;
  /** The plans that have announced a handover. */
  plans: string[];
  /** The plans that have announced a deferral, each with the number of nodes that it writes. */
  deferrals: { plan: string; awaited: number }[];
  /** Whether one of those has let the resource go, and has not created it yet. */
  isWaiting: boolean;
}

export const NO_HOLD: Hold = { mark: null, plans: [], deferrals: [], isWaiting: false };

/** Starts the holder of a stack that the provider has written. */
export const PROVIDER_STATE = 'provider-';

/** A resource as the server has it. */
export interface Held {
  kind: ResourceKind;
  name: string;
  digest: string;
  hold: Hold;
  /** Why no state holds it, whatever its mark, if that is so. It reads like "belongs to stack web". */
  lost?: string;
}

export interface Claimant {
  run: string;
  take_over?: string;
  own_plans?: string;
}

/** Whether this run has written it, so that the request is a repetition or follows a handover. */
function isOfRun({ hold }: Held, { run }: Claimant): boolean {
  return runOf(hold.mark) === run;
}

/** `own_plans` is empty for a saved plan, which may never have seen the record that an unknown name turns out to be. */
function deferralOf(
  { hold: { deferrals } }: Held,
  change: Pick<ResourceChange, 'plan'>,
  { own_plans }: Claimant,
): Hold['deferrals'][number] | undefined {
  return (
    deferrals.find(({ plan }) => plan === change.plan) ??
    deferrals.find(({ plan }) => own_plans && plan.startsWith(own_plans))
  );
}

function whyNotHeld(held: Held, { mark }: Revision): string | undefined {
  return (
    held.lost ?? (isOlder(mark, held.hold.mark) ? 'has been written by another state since this one did' : undefined)
  );
}

function refuseStale(held: Held, { digest }: Revision): void {
  if (digest === undefined || digest === held.digest) return;
  throw new EncapiError(
    'stale_plan',
    `this plan is out of date: ${keyOf(held.kind, held.name)} has changed on the server since this state last read it. Plan again, with a refresh`,
  );
}

/** Refuses an update by a state that does not hold the resource, or has not seen it as it is. */
export function requireHold(held: Held, revision: Revision, claimant: Claimant): void {
  if (isOfRun(held, claimant)) return;
  const reason = claimant.take_over === held.name ? undefined : whyNotHeld(held, revision);
  const remedy = `If this state is a copy, start it afresh. If it is the one to keep, run tofu once with ENCAPI_TAKE_OVER=${printable(held.name)}`;
  if (reason) throw new EncapiError('held_by_other_state', `${keyOf(held.kind, held.name)} ${reason}. ${remedy}`);
  refuseStale(held, revision);
}

export type Parting =
  | { kind: 'delete' }
  /** The resource stays until its new address takes it. */
  | { kind: 'handover' }
  | { kind: 'deferral' }
  | { kind: 'keep'; note?: string };

/** What becomes of a resource that a state gives up. */
export function partingWith(held: Held, change: ResourceChange, claimant: Claimant): Parting {
  const { prior, plan, set, reached = -1 } = change;
  if (isOfRun(held, claimant)) return { kind: 'keep' };
  const revision = prior?.revision ?? {};
  // The old name of a rename may have passed to another address of the same state.
  const reason = claimant.take_over === held.name && !set ? undefined : whyNotHeld(held, revision);
  if (reason) return { kind: 'keep', note: `${keyOf(held.kind, held.name)} ${reason}, so it stays on the server` };
  if (plan && held.hold.plans.includes(plan)) return { kind: 'handover' };
  refuseStale(held, revision);
  return { kind: reached < (deferralOf(held, change, claimant)?.awaited ?? -1) ? 'deferral' : 'delete' };
}

export function existsText(resource: Pick<Held, 'kind' | 'name'>): string {
  const other =
    resource.kind === 'stack' ? 'Give each state a stack of its own' : 'If this folder is a copy, change the name';
  return (
    `${keyOf(resource.kind, resource.name)} exists already. ${other}. To manage it here, run \`tofu import\` with this address and the id ` +
    `${printable(resource.name)}, or add an \`import\` block, and forget it in any other state. If you renamed its block, add a \`moved\` block`
  );
}

/** Why a state may not create a resource that exists, if it may not. */
export function objectionToTaking(
  held: Held,
  claimant: Claimant,
  change: Pick<ResourceChange, 'plan'> = {},
): string | undefined {
  const { take_over, own_plans } = claimant;
  const isHandedOver =
    held.hold.isWaiting ||
    deferralOf(held, change, claimant) !== undefined ||
    (own_plans !== undefined && held.hold.plans.some((plan) => plan.startsWith(own_plans)));
  return isHandedOver || isOfRun(held, claimant) || take_over === held.name ? undefined : existsText(held);
}
