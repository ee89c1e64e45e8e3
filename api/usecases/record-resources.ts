import { EncapiError, refusal } from '../../core/errors/encapi-error.ts';
import { defines } from '../../core/model/declarations.ts';
import { TESTING } from '../../core/model/placement.ts';
import {
  byName,
  DEFINITION_KINDS,
  type DefinitionKind,
  isDefinitionKind,
  KINDS,
  type Kind,
  nameOf,
  type Role,
} from '../../core/model/records.ts';
import { keyOf, ONLY_NAMED } from '../../core/model/resources.ts';
import { overrideNotes } from '../../core/plan/notes.ts';
import { withLateValues } from '../../core/plan/outline.ts';
import type { StoredRecords } from '../../core/plan/reconcile.ts';
import { asSet, type Declaration, recordOf, recordSteps } from '../../core/plan/record-steps.ts';
import { digestOfRecord, isOnlyNamed, type JudgedWrite, judgeWrite } from '../../core/plan/record-writes.ts';
import { soleStack } from '../../core/plan/stack-scope.ts';
import type { ResourceChange, ResourceChanges } from '../../core/schemas/resources.ts';
import { classProblem } from '../../core/validate/names.ts';
import { nearNamesOf } from '../../core/validate/near-names.ts';
import type { Value } from '../../core/values/value.ts';
import { readGroups } from '../store/groups.ts';
import { dropHolds, keepHandoversOpen, readHolds, storeHolds } from '../store/holds.ts';
import { forgetStack, lastApplies } from '../store/last-applies.ts';
import { findUserOutside, nodesNamed, nodesUsing } from '../store/nodes.ts';
import { listRecords, writeSteps } from '../store/records.ts';
import type { Db } from '../store/tables.ts';
import { type CheckedSet, checkedOutline, checkedSet } from './desired-set.ts';
import { digest, readBrake } from './effect.ts';
import { removeFeatureEnvironments } from './feature-environments.ts';
import { refuseConflicts } from './proposal.ts';
import type { ResourceProposal } from './resource-proposal.ts';
import { refuseOtherStack, refuseRecordsOutside } from './stack-tokens.ts';
import { readAllowedEffect, type WriteLimits } from './write-limits.ts';

// The changes of resources that are single records.

function nameIn(kind: Kind, { set }: ResourceChange): string | undefined {
  if (!set) return undefined;
  const { section } = KINDS[kind];
  const name = set[section]?.[0]?.[kind === 'node' ? 'certname' : 'name'];
  if (typeof name === 'string' && Object.values(set).flat().length === 1) return name;
  throw refusal('bad_request', [{ path: ['set', section], message: 'must have one record, with its name' }]);
}

function checked(kind: Kind, change: ResourceChange, stored: StoredRecords): CheckedSet | undefined {
  const { set, unknown, stack } = change;
  if (!set) return undefined;
  if (!unknown?.length) return checkedSet(stack ?? null, set);
  const owner = stored[kind].get(nameIn(kind, change) ?? '')?.stack ?? null;
  return checkedOutline(owner, withLateValues(set, unknown), stored);
}

/** Nodes need only the roles that they use, unless one is new and has to be compared with the names of all. */
async function readRoles(tx: Db, used: Value[] | undefined): Promise<Role[]> {
  const names = [...new Set(used)].filter((name): name is string => typeof name === 'string' && !classProblem(name));
  const roles = used && (await listRecords(tx, 'role', names));
  return roles?.length === names.length ? roles : listRecords(tx, 'role');
}

async function isInUse(tx: Db, kind: DefinitionKind, name: string, { group }: StoredRecords): Promise<boolean> {
  if ([...group.values()].some(({ admit }) => admit?.[kind] === name)) return true;
  if (await findUserOutside(tx, kind, [name], '')) return true;
  if (kind === 'role') return false;
  return name === TESTING || [...(await lastApplies(tx)).values()].some((last) => last.environments.includes(name));
}

/** The keys of the nodes and groups that would be served without the values of this role. */
async function usersOfValues(tx: Db, role: Role | undefined, { group }: StoredRecords): Promise<string[]> {
  if (!role || !defines({ ...role, description: '' })) return [];
  const certnames = (await nodesUsing(tx, 'role', [role.name])).map(nameOf).sort();
  const admitting = [...group.values()].filter(({ admit }) => admit?.role === role.name);
  return [...certnames.map((name) => keyOf('node', name)), ...admitting.map(({ name }) => keyOf('group', name))];
}

/** Whether the old address gives its record up without deleting it. */
function isLetGo(write: JudgedWrite | undefined): boolean {
  return write?.parting?.kind === 'handover' || write?.parting?.kind === 'deferral';
}

function explainConflict(error: unknown): never {
  if (!(error instanceof EncapiError)) throw error;
  const advice =
    '. Resources are written one at a time, so this counts even if another change of the plan ends it. Then apply that one first, or declare both in one encapi_stack';
  throw refusal(
    error.code,
    error.details.map(({ path, message }) => ({ path, message: message + advice })),
  );
}

function refuseSlips(kind: Kind, writes: JudgedWrite[], stored: StoredRecords, request: ResourceChanges): void {
  const slips = writes.flatMap(({ declared }) =>
    DEFINITION_KINDS.flatMap((used) => {
      const known = [...stored[used].keys(), ...(request.declared?.[used] ?? [])];
      const remedy = `declare it with a resource encapi_${used}, and refer to that here`;
      return declared ? nearNamesOf(asSet(kind, [declared]), used, known, remedy) : [];
    }),
  );
  if (slips.length > 0) throw refusal('invalid', slips);
}

export async function proposeRecords(
  tx: Db,
  limits: WriteLimits,
  request: ResourceChanges & { kind: Kind },
): Promise<ResourceProposal> {
  const { tokenStacks } = limits;
  const { kind, changes, take_over } = request;
  const namesOf = (change: ResourceChange): string[] => [change.prior?.name ?? [], nameIn(kind, change) ?? []].flat();
  const names = changes.flatMap(namesOf).filter((name) => !name.includes('\0'));
  const sole = changes.flatMap((change) => [...new Set(namesOf(change))]);
  if (new Set(sole).size < sole.length) throw new EncapiError('bad_request', `give each ${kind} in one change only`);
  const groups = await readGroups(tx);
  const nodes = await nodesNamed(tx, kind === 'node' ? names : []);
  const used = changes.flatMap(({ set }) => set?.nodes?.map(({ role }) => role ?? null) ?? []);
  const stored: StoredRecords = {
    environment: byName(await listRecords(tx, 'environment')),
    role: byName(await readRoles(tx, kind === 'node' ? [...used, ...nodes.map(({ role }) => role)] : undefined)),
    group: byName(groups.all),
    node: byName(nodes),
  };
  const given = changes.map((change) => ({ change, name: nameIn(kind, change), set: checked(kind, change, stored) }));
  const stacks = [
    soleStack(tokenStacks),
    ...changes.map(({ stack }) => stack),
    ...names.map((name) => stored[kind].get(name)?.stack),
  ].flatMap((stack) => stack ?? []);
  const appliedStacks = new Set(stacks.length > 0 ? (await lastApplies(tx, { stacks })).keys() : []);
  const holds = await readHolds(
    tx,
    kind,
    names.filter((name) => stored[kind].has(name)),
  );
  const givenUpRole =
    kind === 'role' && changes[0]?.prior?.name !== given[0]?.name
      ? stored.role.get(changes[0]?.prior?.name ?? '')
      : undefined;
  const allUsers = await usersOfValues(tx, givenUpRole, stored);
  const mayDefer = kind === 'node' || allUsers.length > 0;
  const context = { ...request, stored: stored[kind], holds, appliedStacks, tokenStacks, mayDefer, digest };
  const declarations = given.map(({ set }): Declaration | undefined => set?.declared[KINDS[kind].section]?.[0]);
  const writes = given.map(({ change, name }, index) => judgeWrite(change, name, declarations[index], context));
  const dissolved = take_over && appliedStacks.has(take_over) ? take_over : null;
  refuseOtherStack(tokenStacks, dissolved);
  for (const [index, write] of writes.entries()) {
    refuseOtherStack(tokenStacks, write.stack);
    if (tokenStacks && isLetGo(write))
      await refuseRecordsOutside(tx, tokenStacks, kind, [stored[kind].get(changes[index]?.prior?.name ?? '')]);
    if (write.deleted !== undefined && isDefinitionKind(kind))
      write.isInUse = await isInUse(tx, kind, write.deleted, stored);
  }
  refuseSlips(kind, writes, stored, request);
  const users = writes[0]?.deleted !== undefined && allUsers.length > 0 ? allUsers : undefined;

  const steps = recordSteps(kind, users ? [] : writes, stored);
  const { transition, effect, notes } = await readAllowedEffect(tx, limits, { roles: stored.role, groups }, steps);
  await refuseConflicts(
    tx,
    transition,
    steps,
    given.some(({ set }) => set?.outline),
  ).catch(kind === 'node' ? undefined : explainConflict);
  const named = new Set(request.shown?.named);
  const counted = effect.hosts.filter(({ certname }) => !named.has(certname));
  // A record that another address of the run has taken or will take is shown as deleted whenever it is planned.
  const asShown = writes.map((write, index) => {
    const isMoving = write.parting && write.parting.kind !== 'delete' && !('note' in write.parting);
    return isMoving ? { ...write, deleted: changes[index]?.prior?.name } : write;
  });
  const records = writes.map(
    ({ declared, stack }) => declared && recordOf(kind, declared, stack, stored[kind].get(nameOf(declared))),
  );

  return {
    stored,
    groups,
    steps,
    effect,
    certnames: kind === 'node' ? names : undefined,
    isShownOtherwise: asShown.some((write, index) => write !== writes[index]),
    stepsFrom: async (earlier) => recordSteps(kind, asShown, earlier),
    brake: request.shown && (await readBrake(tx, groups, counted)),
    changes: given.map(({ change, set }, index) => {
      const record = records[index];
      const own = namesOf(change);
      const isOwn = (note: string): boolean => kind !== 'node' || own.some((name) => note.includes(name));
      return {
        certnames: kind === 'node' ? own : undefined,
        outline: set?.outline,
        exists: writes[index]?.exists,
        users,
        parting: writes[index]?.parting,
        notes: [...notes.filter(isOwn), ...overrideNotes(record && 'placement' in record ? [record] : [])],
        warnings: set?.warnings ?? [],
      };
    }),
    async commit() {
      await writeSteps(tx, steps);
      await removeFeatureEnvironments(
        tx,
        steps.node.map(({ before }) => before),
      );
      if (dissolved) await forgetStack(tx, dissolved);
      const written = records.flatMap((record) => record ?? []);
      const cleared = written.filter((record) => isOnlyNamed(kind, record)).map(nameOf);
      await dropHolds(tx, kind, [
        ...cleared,
        ...writes.flatMap(({ deleted, isInUse }) => (isInUse ? (deleted ?? []) : [])),
      ]);
      const mark = await storeHolds(
        tx,
        kind,
        written.map(nameOf).filter((name) => !cleared.includes(name)),
        request.run,
      );
      const waiting = changes.flatMap(({ prior }, index) => (isLetGo(writes[index]) ? (prior?.name ?? []) : []));
      await keepHandoversOpen(tx, kind, waiting);
      return records.map((record) => ({
        revision: { digest: record ? digestOfRecord(kind, record, digest) : ONLY_NAMED, mark },
        stack: record?.stack ?? null,
      }));
    },
  };
}
