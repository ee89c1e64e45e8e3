import { EncapiError } from '../../core/errors/encapi-error.ts';
import { staysWithin } from '../../core/match/groups.ts';
import {
  DEFINITION_KINDS,
  type DefinitionKind,
  type Group,
  KIND_NAMES,
  type Kind,
  type Node,
  nameOf,
  type Records,
} from '../../core/model/records.ts';
import { keyOf } from '../../core/model/resources.ts';
import { type Effect, type HostEffect, isWritten } from '../../core/plan/effect.ts';
import { rolesWithNewValues } from '../../core/plan/reconcile.ts';
import { namesUsedBy, userName } from '../../core/plan/revert.ts';
import { type Steps, takenNodes } from '../../core/plan/steps.ts';
import { quote } from '../../core/text/display.ts';
import { heldNames } from '../store/holds.ts';
import { findUserOutside } from '../store/nodes.ts';
import type { Db } from '../store/tables.ts';

// What a token of one stack may not do.

function forbidden(stack: string, what: string): EncapiError {
  return new EncapiError('forbidden', `a token for stack ${quote(stack)} may not ${what}`);
}

function outside(stack: string, name: string): EncapiError {
  return forbidden(stack, `change ${name}, which is outside it; use a full token`);
}

/** `stack` is that of the token, if it has one. */
export function refuseNodeOutside(stack: string | undefined, node: Node | undefined): void {
  if (stack !== undefined && node && node.stack !== stack) throw outside(stack, node.certname);
}

/** `stack` is that of the token, if it has one. */
export function refuseOtherStack(stack: string | undefined, wanted: string | null): void {
  if (stack !== undefined && wanted !== null && wanted !== stack) throw outside(stack, `stack ${quote(wanted)}`);
}

/** A token may adopt a record that has no stack, unless a state holds it. */
export async function refuseRecordsOutside(
  tx: Db,
  stack: string,
  kind: Kind,
  given: (Records[Kind] | undefined)[],
): Promise<void> {
  const records = given.flatMap((record) => (record && record.stack !== stack ? record : []));
  const owned = records.find((record) => record.stack);
  if (owned) throw outside(stack, nameOf(owned));
  const [held] = await heldNames(tx, kind, records.map(nameOf));
  if (held !== undefined)
    throw forbidden(
      stack,
      `change ${keyOf(kind, held)}, which a state holds outside it; set its \`stack\`, and apply that once with a full token`,
    );
}

/** The effect has only the admitted hosts that have asked lately, and such a group stands for all the others. */
function admittingWith(groups: Group[], kind: DefinitionKind, names: string[]): Group | undefined {
  return groups.find((group) => namesUsedBy(group, kind).some((name) => names.includes(name)));
}

/** What other stacks declare later counts too, so it is not enough that a group reaches none of their nodes now. */
function refuseWideGroups(stack: string, steps: Steps): void {
  const wide = steps.group
    .flatMap(({ before, after }) => [before ?? [], after ?? []].flat())
    .find((group) => !staysWithin(group, stack));
  if (!wide) return;
  const [reason, advice] = wide.admit
    ? ['admits hosts', 'use a full token']
    : ['can reach the nodes of other stacks', `use a full token, or add stack: ${stack} to its match`];
  throw forbidden(stack, `write group ${wide.name}, which ${reason}; ${advice}`);
}

/** Owning a definition locks other stacks out of it, so a stack token may not claim one that others use. */
async function refuseTakingSharedDefinitions(tx: Db, stack: string, steps: Steps, groups: Group[]): Promise<void> {
  for (const kind of DEFINITION_KINDS) {
    const taken = steps[kind].flatMap(({ before, after }) =>
      before?.stack === null && after?.stack === stack ? [after.name] : [],
    );
    const user =
      (await findUserOutside(tx, kind, taken, stack, takenNodes(steps))) ?? admittingWith(groups, kind, taken);
    if (!user) continue;
    const name = namesUsedBy(user, kind).find((used) => taken.includes(used));
    throw forbidden(
      stack,
      `define ${name}, which ${userName(user)} uses outside it; list only its name, or apply once with a full token`,
    );
  }
}

/** Admitted hosts belong to no stack, so a token may list one, and may change one in no other way. */
function isOutside(stack: string, host: HostEffect): boolean {
  return !isWritten(host) && host.listed.after?.stack !== stack;
}

/** For an apply. `groups` are all that are stored. */
export async function refuseChangesOutside(
  tx: Db,
  stack: string,
  steps: Steps,
  { hosts }: Effect,
  groups: Group[],
): Promise<void> {
  for (const kind of KIND_NAMES)
    await refuseRecordsOutside(
      tx,
      stack,
      kind,
      steps[kind].map(({ before }) => before),
    );
  refuseWideGroups(stack, steps);
  const admitting = admittingWith(groups, 'role', rolesWithNewValues(steps));
  if (admitting) throw outside(stack, `the role of the hosts of group ${admitting.name}`);
  const reached = hosts.find((host) => isOutside(stack, host));
  if (reached) throw outside(stack, reached.certname);
  await refuseTakingSharedDefinitions(tx, stack, steps, groups);
}
