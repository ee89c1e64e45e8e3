import { EncapiError } from '../../core/errors/encapi-error.ts';
import { Groups, isCatchAll, mayMatchAdmitted, sentFieldsOf, staysWithin } from '../../core/match/groups.ts';
import {
  DEFINITION_KINDS,
  type DefinitionKind,
  type Group,
  isDefinitionKind,
  KIND_NAMES,
  type Kind,
  type Node,
  nameOf,
  RECORD_KINDS,
  type Records,
} from '../../core/model/records.ts';
import { keyOf } from '../../core/model/resources.ts';
import { type Effect, isWritten } from '../../core/plan/effect.ts';
import { excessOfGroups, excessOfNode } from '../../core/plan/lookup-work.ts';
import { createdCertnames } from '../../core/plan/new-certnames.ts';
import { rolesWithNewValues } from '../../core/plan/reconcile.ts';
import { namesUsedBy, userName } from '../../core/plan/revert.ts';
import { isWithin } from '../../core/plan/stack-scope.ts';
import { nameOfStep, onlySteps, type Steps } from '../../core/plan/steps.ts';
import { type Shared, transitionOf } from '../../core/plan/transition.ts';
import { quote } from '../../core/text/display.ts';
import { answeredLately } from '../store/groups.ts';
import { heldNames } from '../store/holds.ts';
import { eachNodeWithin, findUserOutside, nodesUsing } from '../store/nodes.ts';
import { hasLostRecords, lostRows, lostUsersOf } from '../store/retained.ts';
import { TABLES } from '../store/rows.ts';
import type { Db } from '../store/tables.ts';

// What a token may not do that is limited to some stacks. `stacks` is always its pattern, and undefined for any other token.

function forbidden(stacks: string, what: string): EncapiError {
  return new EncapiError('forbidden', `a token for stack ${quote(stacks)} may not ${what}`);
}

function outside(stacks: string, name: string): EncapiError {
  return forbidden(stacks, `change ${name}, which is outside it; use a full token`);
}

export function refuseNodeOutside(
  stacks: string | undefined,
  node: Pick<Node, 'certname' | 'stack'> | undefined,
): void {
  if (stacks !== undefined && node && !isWithin(stacks, node.stack)) throw outside(stacks, node.certname);
}

export function refuseOtherStack(stacks: string | undefined, wanted: string | null): void {
  if (stacks !== undefined && wanted !== null && !isWithin(stacks, wanted))
    throw outside(stacks, `stack ${quote(wanted)}`);
}

/** A role or an environment that has no stack is shared, unless a state holds it. */
export async function refuseRecordsOutside(
  tx: Db,
  stacks: string,
  kind: Kind,
  given: (Records[Kind] | undefined)[],
): Promise<void> {
  const records = given.flatMap((record) => (record && !isWithin(stacks, record.stack) ? record : []));
  const owned = records.find((record) => record.stack);
  if (owned) throw outside(stacks, nameOf(owned));
  const names = records.map(nameOf);
  const [name] = isDefinitionKind(kind) ? await heldNames(tx, kind, names) : names;
  if (name === undefined) return;
  throw forbidden(
    stacks,
    `change ${keyOf(kind, name)}, which is in no stack; give it one, and apply that once with a full token`,
  );
}

/** The effect has only the admitted hosts that have asked lately, and such a group stands for all the others. */
function admittingWith(groups: Group[], kind: DefinitionKind, names: string[]): Group | undefined {
  return groups.find((group) => namesUsedBy(group, kind).some((name) => names.includes(name)));
}

/** What other stacks declare later counts too, so it is not enough that a group reaches none of their hosts now. */
function refuseWideGroups(stacks: string, steps: Steps, groups: Group[]): void {
  const admitting = groups.filter(({ admit }) => admit);
  for (const group of steps.group.flatMap(({ before, after }) => [before ?? [], after ?? []].flat())) {
    const refusal = (reason: string): EncapiError => forbidden(stacks, `write group ${group.name}, which ${reason}`);
    if (group.admit) throw refusal('admits hosts; use a full token');
    if (!staysWithin(group, stacks))
      throw refusal(`can reach the nodes of other stacks; use a full token, or add stack: ${stacks} to its match`);
    const reached = admitting.find((its) => mayMatchAdmitted(group, its));
    if (reached) throw refusal(`can reach the hosts that group ${reached.name} admits; use a full token`);
  }
}

/** Compilers send a path for all hosts, and any token that reads is shown the values. */
function refuseNewFactPaths(stacks: string, steps: Steps, { sentFields }: Groups): void {
  for (const { after } of steps.group) {
    const field = after && sentFieldsOf(after).find((its) => !sentFields.includes(its));
    if (field)
      throw forbidden(
        stacks,
        `write group ${after.name}, which has compilers send ${field} for every host; apply that once with a full token`,
      );
  }
}

/** A catch-all, or a rule on facts, may admit any name. So it stands only for the hosts that have asked. */
async function refuseListingAdmitted(tx: Db, stacks: string, steps: Steps, groups: Groups): Promise<void> {
  const admitted = (groups.admitsAny ? createdCertnames(steps.node) : []).flatMap((certname) => {
    const [certain] = groups.admitting(certname);
    return groups
      .possibleAdmitters(certname)
      .flatMap((group) => (isWithin(stacks, group.stack) ? [] : { certname, group, isCertain: group === certain }));
  });
  const asking = new Set(await answeredLately(tx, 'admitted', admitted.map(nameOf)));
  const taken = admitted.find(
    ({ certname, group, isCertain }) => (isCertain && !isCatchAll(group)) || asking.has(certname),
  );
  if (!taken) return;
  throw forbidden(
    stacks,
    `list ${taken.certname}, which group ${taken.group.name} admits outside it; apply that once with a full token`,
  );
}

/** The fallback is like a catch-all of no stack. */
async function refuseListingPassedOn(tx: Db, stacks: string, steps: Steps): Promise<void> {
  const [certname] = await answeredLately(tx, 'fallback', createdCertnames(steps.node));
  if (certname)
    throw forbidden(stacks, `list ${certname}, which the fallback answers for; apply that once with a full token`);
}

function claimedDefinitions(steps: Steps, kind: DefinitionKind): string[] {
  return steps[kind].flatMap(({ before, after }) => (!before?.stack && after?.stack ? after.name : []));
}

/** Owning a definition locks other stacks out of it, so a stack token may not claim one that others use. */
async function refuseTakingSharedDefinitions(tx: Db, stacks: string, steps: Steps, groups: Group[]): Promise<void> {
  for (const kind of DEFINITION_KINDS) {
    const taken = claimedDefinitions(steps, kind);
    const user = (await findUserOutside(tx, kind, taken, stacks)) ?? admittingWith(groups, kind, taken);
    if (!user) continue;
    const name = namesUsedBy(user, kind).find((used) => taken.includes(used));
    throw forbidden(
      stacks,
      `define ${name}, which ${userName(user)} uses outside it; list only its name, or apply once with a full token`,
    );
  }
}

async function lostGroups(tx: Db): Promise<Group[]> {
  return (await lostRows(tx, 'group')).flatMap(({ record }) => (record ? TABLES.group.fromRow(record) : []));
}

/** What the database has lost still belongs to its stack. Returns the lost groups. */
async function refuseLostRecordsOutside(tx: Db, stacks: string, steps: Steps): Promise<Group[]> {
  if (!(await hasLostRecords(tx))) return [];
  const roles = [...rolesWithNewValues(steps), ...claimedDefinitions(steps, 'role')];
  const reached = await lostUsersOf(tx, roles);
  for (const kind of RECORD_KINDS)
    reached.push(...(await lostRows(tx, kind, kind === 'role' ? roles : steps[kind].map(nameOfStep))));
  const lost = reached.find(({ stack }) => !isWithin(stacks, stack));
  if (lost) throw outside(stacks, `the retained ${keyOf(lost.kind, lost.name)}`);
  return lostGroups(tx);
}

/** An apply settles the lost roles and groups of its stack, which is a change of them. `unsettled` has their keys. */
export async function refuseSettlingOutside(
  tx: Db,
  stacks: string,
  unsettled: Set<string>,
  stored: Groups,
): Promise<void> {
  if (unsettled.size === 0) return;
  const isSettled = ({ kind, name }: { kind: Kind; name: string }): boolean => unsettled.has(keyOf(kind, name));
  const known = [...stored.all, ...(await lostGroups(tx))];
  const group = known.filter(({ name }) => isSettled({ kind: 'group', name })).map((before) => ({ before }));
  refuseWideGroups(stacks, onlySteps({ group }), known);
  const roles = (await lostRows(tx, 'role')).filter(isSettled).map(nameOf);
  const user =
    (await findUserOutside(tx, 'role', roles, stacks)) ??
    admittingWith(known, 'role', roles) ??
    (await lostUsersOf(tx, roles)).find(({ stack }) => !isWithin(stacks, stack));
  if (user) throw outside(stacks, `the role of ${nameOf(user)}`);
}

async function refuseSlowLookups(tx: Db, stacks: string, shared: Shared, steps: Steps): Promise<void> {
  const { after } = transitionOf(shared, steps, []);
  const refuse = (excess: string | undefined): void => {
    if (excess) throw forbidden(stacks, `write ${excess}. That would delay the lookups of other stacks`);
  };
  for (const { after: node } of steps.node) refuse(node && excessOfNode(node, after));
  const writesGroups = steps.group.some((step) => step.after);
  if (writesGroups) refuse(excessOfGroups(stacks, after.groups.all));
  const written = new Set(steps.node.map(nameOfStep));
  const reached = writesGroups ? eachNodeWithin(tx, stacks) : await nodesUsing(tx, 'role', rolesWithNewValues(steps));
  for await (const node of reached) if (!written.has(node.certname)) refuse(excessOfNode(node, after));
}

/** Refuses steps that would change what a host outside the stacks gets, now or when it next asks, or how soon it gets it. */
export async function refuseStepsOutside(tx: Db, stacks: string, shared: Shared, steps: Steps): Promise<void> {
  for (const kind of KIND_NAMES)
    await refuseRecordsOutside(
      tx,
      stacks,
      kind,
      steps[kind].map(({ before }) => before),
    );
  const unowned = steps.node.find(({ after }) => after?.stack === null);
  if (unowned) throw forbidden(stacks, `create ${nameOfStep(unowned)} in no stack; declare it in one that fits`);
  const lost = await refuseLostRecordsOutside(tx, stacks, steps);
  const groups = lost.length > 0 ? new Groups([...shared.groups.all, ...lost]) : shared.groups;
  refuseWideGroups(stacks, steps, groups.all);
  refuseNewFactPaths(stacks, steps, groups);
  await refuseListingAdmitted(tx, stacks, steps, groups);
  await refuseListingPassedOn(tx, stacks, steps);
  const admitting = admittingWith(groups.all, 'role', rolesWithNewValues(steps));
  if (admitting) throw outside(stacks, `the role of the hosts of group ${admitting.name}`);
  await refuseTakingSharedDefinitions(tx, stacks, steps, groups.all);
  await refuseSlowLookups(tx, stacks, shared, steps);
}

/** Follows `refuseStepsOutside`, which is quick where working out the effect would not be. */
export function refuseEffectOutside(stacks: string, { hosts }: Effect): void {
  const reached = hosts.find((host) => !isWritten(host) && !isWithin(stacks, host.listed.after?.stack));
  if (reached) throw outside(stacks, reached.certname);
}
