import { emptyRoleProblem, fromTagged } from '../../core/codec/written.ts';
import { EncapiError, refusal } from '../../core/errors/encapi-error.ts';
import { formatProblem } from '../../core/errors/problem.ts';
import { statusOf } from '../../core/model/placement.ts';
import { KIND_NAMES, SECTIONS } from '../../core/model/records.ts';
import type { Sections } from '../../core/model/tagged.ts';
import { isMany } from '../../core/plan/brake.ts';
import { NAME_FIELDS, SensitiveFields } from '../../core/plan/sensitive.ts';
import type { TofuBasis, TofuOptions } from '../../core/schemas/tofu.ts';
import { counted } from '../../core/text/display.ts';
import type { Params } from '../../core/values/value.ts';
import type { Payload } from '../json/payload.ts';
import { microsecondsNow } from '../store/clock.ts';
import { committedNodes, lastApplies } from '../store/last-applies.ts';
import { describeStack } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import type { StoredStack } from './stored-stack.ts';

// The steps that a plan and a commit of tofu have in common.

const LISTED_IN_DESTROY = 200;

export function refuseEmptyRoles({ nodes = [] }: Sections): void {
  const empty = nodes.flatMap((node) => emptyRoleProblem(node, ['nodes', String(node.certname)]));
  if (empty.length > 0) throw refusal('invalid', empty);
}

/** The records of a payload with the API's fields. */
export function givenSections(payload: Payload): Sections {
  refuseEmptyRoles(payload);
  return Object.fromEntries(
    SECTIONS.map((section) => [section, payload[section]?.map((record) => fromTagged(record, section))]),
  );
}

export function certnamesIn({ nodes = [] }: Payload): string[] {
  return nodes.map(({ certname }) => String(certname));
}

/** The basis for tofu also says which state holds the stack. The rest is for `encapi show-plan`, if the plan is a destroy. */
export async function basisForTofu(db: Db, stack: string, options: TofuOptions): Promise<TofuBasis> {
  const [{ basis }, applies, time, { count, certnames }] = await Promise.all([
    describeStack(db, stack),
    lastApplies(db, { stacks: [stack] }),
    microsecondsNow(db),
    committedNodes(db, stack, LISTED_IN_DESTROY),
  ]);
  const last = applies.get(stack);
  const isBraked = isMany(count, count) && !options.allow_mass_change;
  return {
    basis: `${basis}.${last?.holder ?? ''}`,
    nonce: crypto.randomUUID(),
    time,
    nodes: String(count),
    certnames: last?.sensitive.includes('certname') ? '' : certnames.join(' '),
    destroy_brake: isBraked ? `this would delete ${counted(count, 'host')}` : '',
  };
}

/** Takes apart the `basis` of `basisForTofu`. `holder` is empty if no state held the stack. */
export function partsOfBasis(text: string): { basis: string; holder: string } {
  const [basis = '', holder = ''] = text.split('.');
  return { basis, holder };
}

/** `earlier` are fields that were sensitive before, and `stored` records whose names are then sensitive too. */
export function sensitiveIn(payload: Payload, earlier: string[] = [], stored: Params[] = []): SensitiveFields {
  const fields = [...payload.sensitive, ...earlier];
  const names = NAME_FIELDS.filter((field) => fields.includes(field)).flatMap((field) =>
    [...SECTIONS.flatMap((section) => payload[section] ?? []), ...stored].flatMap((record) =>
      record[field] ? String(record[field]) : [],
    ),
  );
  return new SensitiveFields(fields, names);
}

/** The sensitive fields of a payload, and of the last commit of each stack whose values its plan may show. */
export async function sensitiveFields(
  tx: Db,
  payload: Payload,
  { stored, last }: StoredStack,
): Promise<SensitiveFields> {
  const owners = KIND_NAMES.flatMap((kind) => [...stored[kind].values()].flatMap(({ stack }) => stack ?? []));
  const applies = await lastApplies(tx, { stacks: [...new Set(owners)] });
  const ofOwners = [...applies.values()]
    .flatMap(({ sensitive }) => sensitive)
    .filter((field) => !NAME_FIELDS.includes(field));
  const nodes = [...stored.node.values()].map(({ certname, role, placement }) => ({
    certname,
    role,
    environment: statusOf(placement.environment),
  }));
  return sensitiveIn(payload, [...(last?.sensitive ?? []), ...ofOwners], nodes);
}

/** Runs `work`, and keeps sensitive values out of its refusal. */
export async function hiding<Result>(sensitive: SensitiveFields, work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    if (error?.constructor !== EncapiError) throw error;
    const { code, message, details, cause } = error as EncapiError;
    const hidden = details.map((problem) => ({
      path: [],
      message: sensitive.inText(formatProblem(sensitive.inProblem(problem))),
    }));
    // The message repeats the first problem.
    const summary =
      hidden.length > 1
        ? `the stack has ${counted(hidden.length, 'problem')}:`
        : (hidden[0]?.message ?? sensitive.inText(message));
    throw new EncapiError(code, summary, hidden, { cause });
  }
}
