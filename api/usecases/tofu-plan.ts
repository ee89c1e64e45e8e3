import { EncapiError, type ErrorCode } from '../../core/errors/encapi-error.ts';
import { formatProblem, refusalText } from '../../core/errors/problem.ts';
import { warningTexts } from '../../core/errors/warnings.ts';
import { NOTHING_SHOWN } from '../../core/plan/binding.ts';
import { describePlan, eachChange, type PlanInput } from '../../core/plan/describe.ts';
import { withSecretsHidden } from '../../core/plan/hidden-secrets.ts';
import { markOf } from '../../core/plan/marks.ts';
import { NOT_KNOWN_YET, type Outline } from '../../core/plan/outline.ts';
import { hasChanges, planSummary } from '../../core/plan/plan-text.ts';
import { reviewLines } from '../../core/plan/review.ts';
import { SERVED_IN_CLEAR, type SensitiveFields } from '../../core/plan/sensitive.ts';
import { planTitle, refusalMarkdown, Summary } from '../../core/plan/summary.ts';
import type { Change, Plan } from '../../core/schemas/stacks.ts';
import type { TofuOptions, TofuPlan, TofuQuery } from '../../core/schemas/tofu.ts';
import { asciiOnly, counted, quote, someOf } from '../../core/text/display.ts';
import { decodePayload, type Payload } from '../json/payload.ts';
import { microsecondsNow } from '../store/clock.ts';
import type { Db } from '../store/tables.ts';
import { readTransaction } from '../store/transactions.ts';
import { isRecorded } from './commit.ts';
import { type CheckedSet, checkedOutline, checkedSet } from './desired-set.ts';
import { bindingFor, propose, type StackTarget } from './proposal.ts';
import { isHolder, readStoredStack, type StoredStack } from './stored-stack.ts';
import { certnamesIn, givenSections, hiding, partsOfBasis, refuseEmptyRoles, sensitiveFields } from './tofu-request.ts';

// A plan as the text that tofu shows.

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
  'too_large',
];

interface PlanRequest {
  payload: Payload;
  payloadLength: number;
  current: StoredStack;
  sensitive: SensitiveFields;
  /** Whether the stack has changed on the server since the last commit of this state. */
  hasDrifted: boolean;
}

interface Review {
  plan: Plan;
  lines: string[];
  summary: Summary;
  first?: Change;
  writesSensitive: boolean;
}

/** Terraform would normalise other Unicode. */
function asText(lines: (string | false | undefined)[], sensitive: SensitiveFields): string {
  return lines.flatMap((line) => (line ? asciiOnly(sensitive.inText(line)) : [])).join('\n');
}

function review(proposal: PlanInput, sensitive: SensitiveFields): Review {
  const plan = describePlan(proposal, 0);
  const summary = new Summary((text) => asciiOnly(sensitive.inText(text)));
  const result: Review = { plan, lines: [], summary, writesSensitive: false };
  function* shown(): Generator<Change> {
    for (const change of eachChange(proposal, plan.counts.create > DETAILED_CREATES)) {
      result.first ??= change;
      result.writesSensitive ||= change.fields.some(({ field, after }) => after !== undefined && sensitive.has(field));
      const hidden = sensitive.inChange(withSecretsHidden(change));
      summary.add(hidden);
      yield hidden;
    }
  }
  const lines = reviewLines(shown(), plan.unlisted);
  result.lines = lines.length > 1 ? [planSummary(plan, 'planned'), ...lines] : lines;
  return result;
}

/** Whether tofu's own diff of a node says all that there is to say of this change. */
function isPlainEdit({ action, impact, fields }: Change): boolean {
  return impact === 'changed' && action === 'update' && fields.length === 1 && !fields[0]?.order_only;
}

/** `tofu apply` shows the warning of a check only at its end, so these also stand above the changes. */
function urgentNotes(stack: string, current: StoredStack): string[] {
  return [
    current.last?.holder &&
      !isHolder(current) &&
      `This state takes stack ${quote(stack)} over from another one. If both stay in use, give each a stack of its own.`,
    current.former && `Stack ${quote(current.former.stack)} is renamed to ${quote(stack)}.`,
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

function wholePlan(request: PlanRequest, { declared }: CheckedSet, reviewed: Review): Partial<TofuPlan> {
  const { payload, current, sensitive } = request;
  const { plan, lines, first, writesSensitive } = reviewed;
  const { last } = current;
  const hasNewSensitive = payload.sensitive.some((field) => !last?.sensitive.includes(field));
  const isCommitted = isHolder(current) && !hasChanges(plan) && !hasNewSensitive && isRecorded(declared, current);
  const mark = isCommitted ? last?.mark : undefined;
  const undoesDrift = request.hasDrifted && hasChanges(plan);
  const isOneField =
    plan.unlisted === 1 && first !== undefined && isPlainEdit(first) && !writesSensitive && !hasNewSensitive;
  const urgent = urgentNotes(plan.stack, current);
  const notes = [
    ...urgent,
    undoesDrift && driftNote(plan.stack),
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

function outlineLimits({ leftOut }: Outline): string[] {
  const vague = `Not shown: ${counted(leftOut, 'record')} whose name, role, environment or match is known only after the apply.`;
  return [
    ...(leftOut > 0 ? [vague] : []),
    'Values that may be unknown are not compared here. The apply deletes or reclassifies no host that is not named here.',
  ];
}

/** An outline has its warnings in `changes`. */
function outlinePlan(request: PlanRequest, outline: Outline, { plan, lines }: Review): Partial<TofuPlan> {
  const { current, sensitive } = request;
  const text = [
    ...urgentNotes(plan.stack, current),
    request.hasDrifted && driftNote(plan.stack),
    ...(lines.length > 0 ? lines : ['No change is known yet.']).map((line) =>
      line.replaceAll(`"${NOT_KNOWN_YET}"`, NOT_KNOWN_YET),
    ),
    ...outlineLimits(outline),
    ...otherNotes(plan, sensitive).map((note) => `Warning: ${note}`),
  ];
  return { changes: asText(text, sensitive) };
}

function replyFor(request: PlanRequest, set: CheckedSet, proposal: PlanInput, options: TofuOptions): Partial<TofuPlan> {
  const { current, sensitive } = request;
  const { outline } = set;
  const reviewed = review(proposal, sensitive);
  const { plan } = reviewed;
  const brake = options.allow_mass_change ? undefined : plan.brake;
  const remarks = [
    ...urgentNotes(plan.stack, current),
    ...(request.hasDrifted && hasChanges(plan) ? [driftNote(plan.stack)] : []),
    ...(outline ? outlineLimits(outline) : []),
    ...plan.notes,
  ];
  const isSilent = outline && Object.values(plan.hosts).every((count) => count === 0);
  const reply = {
    ...(outline ? outlinePlan(request, outline, reviewed) : wholePlan(request, set, reviewed)),
    summary: reviewed.summary.markdown(planTitle(plan.stack), isSilent ? undefined : plan.hosts, remarks, brake),
  };
  if (!brake) return { ...reply, effect: bindingFor(proposal, outline) };
  const advice = 'If that is intended, plan and apply with ENCAPI_ALLOW_MASS_CHANGE=1';
  return {
    ...reply,
    accepted: 'false',
    refusal: asText([`The brake refuses this plan: ${brake}. ${advice}.`], sensitive),
  };
}

export async function planForTofu(
  db: Db,
  target: StackTarget,
  kind: 'plan' | 'outline',
  query: TofuQuery,
  options: TofuOptions,
): Promise<TofuPlan> {
  const { stack } = target;
  const time = await microsecondsNow(db);
  const reply: TofuPlan = {
    accepted: 'true',
    refusal: '',
    mark: markOf(time, stack),
    effect: NOTHING_SHOWN,
    time,
    summary: '',
    changes: '',
    one_field: 'false',
    has_notes: 'false',
    notes: '',
  };
  try {
    const payload = decodePayload(query.payload);
    return await readTransaction(db, async (tx) => {
      const current = await readStoredStack(tx, stack, certnamesIn(payload), { id: query.state });
      const sensitive = await sensitiveFields(tx, payload, current);
      const hasDrifted = isHolder(current) && current.last?.basis !== partsOfBasis(query.basis).basis;
      const request = { payload, payloadLength: query.payload.length, current, sensitive, hasDrifted };
      return hiding(sensitive, async () => {
        if (kind === 'outline') refuseEmptyRoles(payload);
        const set =
          kind === 'plan' ? checkedSet(stack, givenSections(payload)) : checkedOutline(stack, payload, current.stored);
        const proposal = await propose(tx, { ...target, sensitive: payload.sensitive }, current, {
          ...set,
          takeOver: options.take_over,
        });
        return { ...reply, ...replyFor(request, set, proposal, options) };
      });
    });
  } catch (error) {
    if (!(error instanceof EncapiError && REFUSALS.includes(error.code))) throw error;
    return { ...reply, accepted: 'false', refusal: refusalText(error), summary: refusalMarkdown(planTitle(stack)) };
  }
}
