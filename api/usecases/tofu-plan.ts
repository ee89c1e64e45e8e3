import { randomBytes } from 'node:crypto';
import { EncapiError, type ErrorCode } from '../../core/errors/encapi-error.ts';
import { formatProblem, type Problem, refusalText } from '../../core/errors/problem.ts';
import { warningTexts } from '../../core/errors/warnings.ts';
import { nameOf } from '../../core/model/records.ts';
import { MASS_CHANGE_ADVICE } from '../../core/plan/brake.ts';
import { describePlan, eachChange, type PlanInput } from '../../core/plan/describe.ts';
import { withSecretsHidden } from '../../core/plan/hidden-secrets.ts';
import { RENAMED_KEY_ADVICE } from '../../core/plan/holder.ts';
import { fillOutline, NOT_KNOWN_YET } from '../../core/plan/outline.ts';
import { hasChanges, planSummary } from '../../core/plan/plan-text.ts';
import { reviewLines } from '../../core/plan/review.ts';
import { SERVED_IN_CLEAR, type SensitiveFields } from '../../core/plan/sensitive.ts';
import type { Change, Plan } from '../../core/schemas/stacks.ts';
import type { TofuOptions, TofuPlan, TofuQuery } from '../../core/schemas/tofu.ts';
import { asciiOnly, counted, quote, someOf } from '../../core/text/display.ts';
import { sameValue } from '../../core/values/compare.ts';
import { decodePayload, type Payload } from '../json/payload.ts';
import { readMark } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import { readTransaction } from '../store/transactions.ts';
import { isHolder, propose, type StackTarget } from './proposal.ts';
import {
  checkedSet,
  givenSections,
  hasDrifted,
  hiding,
  readStackOfState,
  refuseEmptyRoles,
  type StackOfState,
  sensitiveFields,
} from './tofu-request.ts';

// The plan that tofu shows.

/** More new nodes than this are listed by name only. */
const DETAILED_CREATES = 10;
/** macOS allows 1 MiB for the arguments and variables of a program together. */
const MACOS_PAYLOAD_CHARACTERS = 900_000;
/** These are part of the reply, and a precondition raises them. Otherwise they would also stop `tofu destroy`. */
const REFUSALS: ErrorCode[] = [
  'bad_request',
  'conflict',
  'forbidden',
  'held_by_other_state',
  'invalid',
  'owned_by_other_stack',
  'stale_plan',
  'too_large',
];

interface PlanRequest {
  payload: Payload;
  payloadLength: number;
  current: StackOfState;
  sensitive: SensitiveFields;
}

interface Review {
  plan: Plan;
  lines: string[];
  first?: Change;
  writesSensitive: boolean;
}

function newMark(): string {
  return randomBytes(6).toString('hex');
}

/** Terraform would normalise other Unicode. */
function asText(lines: (string | false | undefined)[], sensitive: SensitiveFields): string {
  return lines.flatMap((line) => (line ? asciiOnly(sensitive.inText(line)) : [])).join('\n');
}

function review(proposal: PlanInput, sensitive: SensitiveFields): Review {
  const plan = describePlan(proposal, 0);
  const result: Review = { plan, lines: [], writesSensitive: false };
  function* shown(): Generator<Change> {
    for (const change of eachChange(proposal, plan.counts.create > DETAILED_CREATES)) {
      result.first ??= change;
      result.writesSensitive ||= change.fields.some(({ field, after }) => after !== undefined && sensitive.has(field));
      yield sensitive.inChange(withSecretsHidden(change));
    }
  }
  const lines = reviewLines(shown(), plan.unlisted);
  result.lines = lines.length > 1 ? [planSummary(plan, 'planned'), ...lines] : lines;
  return result;
}

/** Whether tofu's own diff of a node says all that there is to say of this change. */
function isPlainEdit({ kind, action, fields }: Change): boolean {
  return kind === 'node' && action === 'update' && fields.length === 1 && !fields[0]?.order_only;
}

/** `tofu apply` shows the warning of a check only at its end, so these also stand above the changes. */
function urgentNotes(plan: Plan, current: StackOfState, options: TofuOptions): string[] {
  const stack = quote(plan.stack);
  return [
    plan.brake && !options.allow_mass_change && `The apply will be refused: ${plan.brake}. ${MASS_CHANGE_ADVICE}.`,
    current.last?.holder &&
      !isHolder(current) &&
      `This state takes stack ${stack} over from another one. If both stay in use, give each a stack of its own.`,
    current.former && `Stack ${quote(current.former.stack)} is renamed to ${stack}.`,
  ].flatMap((note) => note || []);
}

function driftNote(stack: string): string {
  return (
    `Stack ${quote(stack)} has changed on the server since the last apply from this state. An apply undoes that. ` +
    'encapi history shows the changes.'
  );
}

function otherNotes(plan: Plan, sensitive: SensitiveFields): string[] {
  const warnings = plan.warnings.map((warning) => sensitive.inProblem(warning));
  return [
    ...plan.notes,
    ...warningTexts(warnings, formatProblem, 'encapi validate --json lists all of an inventory').flat(),
  ];
}

async function wholePlan(
  tx: Db,
  target: StackTarget,
  request: PlanRequest,
  options: TofuOptions,
): Promise<Partial<TofuPlan>> {
  const { payload, current, sensitive } = request;
  const { declared, warnings } = checkedSet(target.stack, givenSections(payload));
  const proposal = await propose(tx, target, current, { declared, warnings, takeOver: options.take_over });
  const { plan, lines, first, writesSensitive } = review(proposal, sensitive);
  const { last } = current;
  const hasNewSensitive = payload.sensitive.some((field) => !last?.sensitive.includes(field));
  const listsSame = sameValue(last?.environments, declared.environments?.map(nameOf) ?? []);
  const isCommitted = isHolder(current) && !hasChanges(plan) && !hasNewSensitive && listsSame;
  const mark = isCommitted ? await readMark(tx, target.stack) : undefined;
  const undoesDrift = hasDrifted(current) && hasChanges(plan);
  const isOneField = plan.unlisted === 1 && first !== undefined && isPlainEdit(first);
  const urgent = urgentNotes(plan, current, options);
  const notes = [
    ...urgent,
    undoesDrift && driftNote(target.stack),
    ...otherNotes(plan, sensitive),
    (hasNewSensitive || (writesSensitive && payload.sensitive.length > 0)) &&
      `Sensitive values (${someOf(payload.sensitive)}) are hidden in this plan only. ${SERVED_IN_CLEAR}.`,
    request.payloadLength > MACOS_PAYLOAD_CHARACTERS &&
      !mark &&
      `The stack takes ${request.payloadLength} bytes compressed, and an apply on macOS fails at about 1 MiB. ` +
        'Apply on Linux, or split the stack.',
  ];
  return {
    ...(mark && { mark }),
    changes: mark ? '' : asText([...urgent, ...(lines.length > 0 ? lines : [planSummary(plan, 'planned')])], sensitive),
    one_field: String(isOneField && isHolder(current) && !undoesDrift && last?.is_original === true),
    has_notes: notes.some(Boolean) ? 'true' : 'false',
    notes: asText(notes, sensitive),
  };
}

async function outlinePlan(
  tx: Db,
  target: StackTarget,
  request: PlanRequest,
  options: TofuOptions,
): Promise<Partial<TofuPlan>> {
  const { current, sensitive } = request;
  refuseEmptyRoles(request.payload);
  const { sections, guesses, leftOut } = fillOutline(target.stack, request.payload, current.stored);
  const guessed = new Set(guesses.map((path) => path.join()));
  const isGuess = ({ path }: Problem): boolean =>
    guessed.has(path.slice(0, 2).join()) || guessed.has(path.slice(0, 3).join());
  const { declared, warnings } = checkedSet(target.stack, sections, isGuess);
  const proposal = await propose(tx, target, current, {
    declared,
    warnings,
    takeOver: options.take_over,
    isOutline: true,
  });
  const { plan, lines } = review(proposal, sensitive);
  const text = [
    ...urgentNotes(plan, current, options),
    hasDrifted(current) && driftNote(target.stack),
    ...(lines.length > 0 ? lines : ['No change is known yet.']).map((line) =>
      line.replaceAll(`"${NOT_KNOWN_YET}"`, NOT_KNOWN_YET),
    ),
    leftOut > 0 &&
      `Not shown: ${counted(leftOut, 'record')} whose name, role, environment or match is known only after the apply.`,
    "Values that may be unknown are not compared here. tofu's own diff shows those that the configuration changes.",
    ...otherNotes(plan, sensitive).map((note) => `Warning: ${note}`),
  ];
  return { changes: asText(text, sensitive) };
}

/** An outline has only `changes`, which also holds its warnings. */
export async function planForTofu(
  db: Db,
  target: StackTarget,
  kind: 'plan' | 'outline',
  query: TofuQuery,
  options: TofuOptions,
): Promise<TofuPlan> {
  const reply: TofuPlan = {
    accepted: 'true',
    refusal: '',
    mark: newMark(),
    changes: '',
    one_field: 'false',
    has_notes: 'false',
    notes: '',
  };
  try {
    const payload = decodePayload(query.payload);
    return await readTransaction(db, async (tx) => {
      const current = await readStackOfState(tx, target.stack, query, payload);
      const sensitive = await sensitiveFields(tx, payload, current);
      const request = { payload, payloadLength: query.payload.length, current, sensitive };
      const work = kind === 'plan' ? wholePlan : outlinePlan;
      return { ...reply, ...(await hiding(sensitive, () => work(tx, target, request, options))) };
    });
  } catch (error) {
    if (!(error instanceof EncapiError && REFUSALS.includes(error.code))) throw error;
    const advice = error.code === 'owned_by_other_stack' ? `\n${RENAMED_KEY_ADVICE.inPlan}` : '';
    return { ...reply, accepted: 'false', refusal: refusalText(error) + advice };
  }
}
