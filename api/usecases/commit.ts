import { type DeclaredSet, defines } from '../../core/model/declarations.ts';
import { DEFINITION_KINDS, type DefinitionKind, KINDS, nameOf } from '../../core/model/records.ts';
import { refuseUnplanned } from '../../core/plan/binding.ts';
import { enforceBrake } from '../../core/plan/brake.ts';
import type { PlanInput } from '../../core/plan/describe.ts';
import { afterCommit, NO_REPORTS } from '../../core/plan/marks.ts';
import { definitionKey } from '../../core/plan/reconcile.ts';
import { sameValue } from '../../core/values/compare.ts';
import { forgetStack, recordApply, recordCommit } from '../store/last-applies.ts';
import { writeSteps } from '../store/records.ts';
import { settleStack } from '../store/retained.ts';
import { describeStack } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import { digest } from './effect.ts';
import type { StoredStack } from './stored-stack.ts';

// The one way in which a proposal is written: for an apply, the deletion of a stack, and tofu's provisioners alike.

export interface Consent {
  /** The binding of the plan that was reviewed, if there was one. */
  effect?: string | null;
  allow_mass_change?: boolean | null;
}

/** Refuses a write that its plan did not show, or that the brake holds. */
export function requireConsent(
  { brake, ...write }: Pick<PlanInput, 'effect' | 'steps' | 'former' | 'brake'>,
  consent: Consent,
): void {
  if (consent.effect) refuseUnplanned({ ...write, digest }, consent.effect);
  enforceBrake(brake, consent.allow_mass_change === true);
}

function definitionsOf(declared: DeclaredSet): { kind: DefinitionKind; name: string; digest: string }[] {
  return DEFINITION_KINDS.flatMap((kind) =>
    (declared[KINDS[kind].section] ?? [])
      .filter(defines)
      .map((listed) => ({ kind, name: listed.name, digest: digest(definitionKey(kind, listed)) })),
  );
}

function environmentsOf(declared: DeclaredSet): string[] {
  return declared.environments?.map(nameOf) ?? [];
}

/** Whether the last apply has told the server which environments the stack lists, which definitions it repeats, and how its lost records are meant. */
export function isRecorded(declared: DeclaredSet, { last, stored, unsettled }: StoredStack): boolean {
  if (!last || unsettled.size > 0 || !sameValue(last.environments, environmentsOf(declared))) return false;
  const recorded = new Set(last.definitions);
  const definitions = definitionsOf(declared);
  const defined = new Set(definitions.map((each) => each.digest));
  const repeated = definitions.filter(({ kind, name }) => stored[kind].get(name)?.stack !== last.stack);
  return repeated.every((each) => recorded.has(each.digest)) && last.definitions.every((each) => defined.has(each));
}

export interface CommitRequest extends Consent {
  declared: DeclaredSet;
  take_over?: boolean | null;
  /** Needed with a state, which becomes the holder. */
  mark?: string;
  /** The fields that are sensitive in tofu. */
  sensitive?: string[];
}

export async function commit(tx: Db, current: StoredStack, proposal: PlanInput, request: CommitRequest): Promise<void> {
  const { stack, steps } = proposal;
  const { state, former, held } = current;
  const { declared, mark, sensitive = [] } = request;
  requireConsent(proposal, request);
  await writeSteps(tx, steps);
  if (current.unsettled.size > 0) await settleStack(tx, stack);
  if (former) await forgetStack(tx, former.stack);
  if (request.take_over && !state) await forgetStack(tx, stack);
  const definitions = definitionsOf(declared).map((each) => each.digest);
  await recordApply(tx, stack, { environments: environmentsOf(declared), definitions });
  if (!state || !mark) return;
  await recordCommit(tx, stack, {
    holder: state.id,
    mark,
    basis: (await describeStack(tx, stack)).basis,
    sensitive,
    certnames: declared.nodes.map(nameOf),
    ...afterCommit(held ?? NO_REPORTS),
  });
}

/** Writes the deletion of a stack, and forgets the stack. */
export async function retire(tx: Db, proposal: PlanInput, consent: Consent): Promise<void> {
  requireConsent(proposal, consent);
  await writeSteps(tx, proposal.steps);
  await forgetStack(tx, proposal.stack);
}
