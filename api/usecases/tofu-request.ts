import type { GivenSet } from '../../core/codec/records.ts';
import { emptyRoleProblem, fromTagged } from '../../core/codec/written.ts';
import { EncapiError, refusal } from '../../core/errors/encapi-error.ts';
import { formatProblem, type Problem, type Warning } from '../../core/errors/problem.ts';
import type { DeclaredSet } from '../../core/model/declarations.ts';
import { statusOf } from '../../core/model/placement.ts';
import { KIND_NAMES, SECTIONS, type Section } from '../../core/model/records.ts';
import type { Sections } from '../../core/model/tagged.ts';
import { NAME_FIELDS, SensitiveFields } from '../../core/plan/sensitive.ts';
import { DesiredSet } from '../../core/schemas/stacks.ts';
import type { TofuBasis, TofuQuery } from '../../core/schemas/tofu.ts';
import { counted } from '../../core/text/display.ts';
import { shapeProblems } from '../../core/validate/shape.ts';
import { type Params, plainOf } from '../../core/values/value.ts';
import type { Payload } from '../json/payload.ts';
import { lastApplies } from '../store/last-applies.ts';
import { describeStack } from '../store/stacks.ts';
import type { Db } from '../store/tables.ts';
import { decodeRequest, isHolder, readStoredStack, refuseInvalid, type StoredStack, stalePlan } from './proposal.ts';

// The steps that a plan and a commit of tofu have in common.

/** With more records, only the first problem of their shape is reported. Listing all could take much memory. */
const FULLY_CHECKED_RECORDS = 1000;

export type StackOfState = StoredStack & { basis: string };

/** Whether the stack has changed on the server since the last commit of this state. */
export function hasDrifted(current: StackOfState): boolean {
  return isHolder(current) && current.last?.basis !== current.basis;
}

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

/** Refuses a set that is misshapen or invalid, leaving aside the problems that `isIgnored` names. */
export function checkedSet(
  stack: string,
  { nodes = [], groups, roles, environments }: Sections,
  isIgnored = (_problem: Problem): boolean => false,
): { declared: DeclaredSet; warnings: Warning[] } {
  const sections: Sections = { nodes, groups, roles, environments };
  const isLarge = Object.values(sections).some((records) => (records?.length ?? 0) > FULLY_CHECKED_RECORDS);
  const misshapen = shapeProblems(DesiredSet, plainOf(sections as Params), isLarge ? 'first' : 'all').map(
    ({ path, message }) => {
      // An index means nothing to whoever wrote a map.
      const [section, index, ...rest] = path as [Section, number];
      const { certname, name } = sections[section]?.[index] ?? {};
      const given = certname ?? name;
      return { path: typeof given === 'string' ? [section, given, ...rest] : path, message };
    },
  );
  if (misshapen.length > 0) throw refusal('invalid', misshapen);
  const { declared, problems } = decodeRequest(stack, sections as object as GivenSet);
  const errors = problems.errors.filter((problem) => !isIgnored(problem));
  refuseInvalid({ errors, errorCount: problems.errorCount - problems.errors.length + errors.length });
  return { declared, warnings: problems.warnings.filter((problem) => !isIgnored(problem)) };
}

/** The basis for tofu also says which state holds the stack. */
export async function basisForTofu(db: Db, stack: string): Promise<TofuBasis> {
  const [{ basis }, applies] = await Promise.all([describeStack(db, stack), lastApplies(db, { stacks: [stack] })]);
  return { basis: `${basis}.${applies.get(stack)?.holder ?? ''}`, nonce: crypto.randomUUID() };
}

/** Refuses a plan that the stack has moved on from. */
export async function readStackOfState(
  tx: Db,
  stack: string,
  query: TofuQuery,
  payload: Payload,
): Promise<StackOfState> {
  const certnames = (payload.nodes ?? [])
    .map(({ certname }) => String(certname))
    .filter((name) => !name.includes('\0'));
  const current = await readStoredStack(tx, stack, certnames, query.state);
  const [plannedBasis, plannedHolder] = query.basis.split('.');
  const { basis, nodes } = await describeStack(tx, stack);
  // When a module's key is renamed, one apply destroys the old state and commits the new one, in either order.
  const followsDestroy = nodes === 0 && !current.last && plannedHolder !== query.state;
  if (basis !== plannedBasis && !followsDestroy) throw stalePlan(stack);
  return { ...current, basis };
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
