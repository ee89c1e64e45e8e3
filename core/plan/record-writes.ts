import { EncapiError, refusal } from '../errors/encapi-error.ts';
import { type DeclaredRole, declarationOf, defines } from '../model/declarations.ts';
import { isDefinitionKind, KINDS, type Kind, nameOf, type Records } from '../model/records.ts';
import { ONLY_NAMED } from '../model/resources.ts';
import type { ResourceChange } from '../schemas/resources.ts';
import { quote, someOf } from '../text/display.ts';
import { yamlValue } from '../values/yaml-writer.ts';
import type { Claimant, Held, Hold, Parting } from './holds.ts';
import { existsText, NO_HOLD, objectionToTaking, partingWith, requireHold } from './holds.ts';
import type { Declaration, RecordWrite } from './record-steps.ts';
import { isWithin, soleStack } from './stack-scope.ts';

// Decides what the change of a resource may do to a single record.

/** What the server has of one kind of record. */
export interface RecordContext extends Claimant {
  kind: Kind;
  stored: Map<string, Records[Kind]>;
  holds: Map<string, Hold>;
  /** The stacks that are applied as a whole. Such an apply would undo the write of a single record. */
  appliedStacks: Set<string>;
  /** The pattern of a token that is limited to some stacks. */
  tokenStacks?: string;
  /** False for a role that no host needs any more, whose deletion need not wait. */
  mayDefer: boolean;
  digest: (text: string) => string;
}

export interface JudgedWrite extends RecordWrite {
  parting?: Parting;
  /** Why the record may not be created, unless a handover comes first. */
  exists?: string;
}

export function isOnlyNamed(kind: Kind, record: Declaration | Records[Kind]): boolean {
  return isDefinitionKind(kind) && !defines(record as DeclaredRole);
}

/** `users` are the keys of the nodes and groups that would be served without its values. */
export function roleInUse(role: string, users: string[]): EncapiError {
  const names = users.map((key) => key.replace(/^node /, '').replace(/^group /, 'the hosts of group '));
  const advice =
    'Move them to another role, in this plan or before. To take the values from them, first remove those from the resource';
  return new EncapiError('in_use', `role ${role} still gives its values to ${someOf(names)}. ${advice}`);
}

/** An override does not change it. */
export function digestOfRecord(kind: Kind, record: Records[Kind], digest: RecordContext['digest']): string {
  if (isOnlyNamed(kind, record)) return ONLY_NAMED;
  if (!('placement' in record)) return digest(yamlValue(record));
  const order = record.verbatim && [record.params, ...Object.values(record.classes)].map(Object.keys);
  return digest(yamlValue([declarationOf(record), record.stack, order]));
}

function isApplied(stack: string | null, { appliedStacks, take_over }: RecordContext): stack is string {
  return stack !== null && appliedStacks.has(stack) && take_over !== stack;
}

function heldOf(record: Records[Kind], context: RecordContext): Held {
  const { kind, holds, digest } = context;
  const name = nameOf(record);
  return { kind, name, digest: digestOfRecord(kind, record, digest), hold: holds.get(name) ?? NO_HOLD };
}

function partingOf(change: ResourceChange, context: RecordContext): Parting | undefined {
  const record = change.prior && context.stored.get(change.prior.name);
  if (!record) return undefined;
  const held = heldOf(record, context);
  if (change.prior?.revision.digest === ONLY_NAMED && held.digest !== ONLY_NAMED) return { kind: 'keep' };
  const lost = isApplied(record.stack, context) ? `belongs to stack ${quote(record.stack)}` : undefined;
  const parting = partingWith({ ...held, lost }, change, context);
  return parting.kind === 'deferral' && !context.mayDefer ? { kind: 'delete' } : parting;
}

function refuseAppliedStacks(
  name: string,
  from: string | null,
  to: string | null,
  declared: Declaration | undefined,
  context: RecordContext,
): void {
  const at = (field: string, message: string): EncapiError =>
    refusal('owned_by_other_stack', [{ path: [KINDS[context.kind].section, name, field], message }]);
  const whole = (stack: string): string => `stack ${quote(stack)} is applied as a whole, which would undo this`;
  const dissolve = (stack: string): string =>
    `If nothing applies that stack any more, run tofu once with ENCAPI_TAKE_OVER=${stack}`;
  if (isApplied(from, context) && (from === to || declared?.take_from !== from)) {
    throw at(
      'stack',
      `${whole(from)}. To take the ${context.kind} out of it, set another \`stack\`, and take_from = ${quote(from)}. ${dissolve(from)}`,
    );
  }
  if (isApplied(to, context)) throw at('stack', `${whole(to)}. Set another \`stack\`. ${dissolve(to)}`);
}

/** `name` is missing in a deletion. `declared` is missing there too, and where too little of a new record is known. */
export function judgeWrite(
  change: ResourceChange,
  name: string | undefined,
  declared: Declaration | undefined,
  context: RecordContext,
): JudgedWrite {
  const { kind, stored, tokenStacks } = context;
  const { prior } = change;
  const parting = prior?.name === name ? undefined : partingOf(change, context);
  const givenUp = { parting, deleted: parting?.kind === 'delete' ? prior?.name : undefined };
  if (name === undefined) return { ...givenUp, stack: null };

  const before = stored.get(name);
  const isUpdate = prior?.name === name && prior.revision.digest !== ONLY_NAMED;
  const onlyNames = declared !== undefined && isOnlyNamed(kind, declared);
  if (onlyNames && !(isUpdate && before)) return { ...givenUp, declared: before ? undefined : declared, stack: null };

  const from = before?.stack ?? null;
  const renamedFrom = prior && stored.get(prior.name)?.stack;
  const stack = onlyNames ? null : (change.stack ?? from ?? renamedFrom ?? soleStack(tokenStacks) ?? null);
  const isOutside = tokenStacks !== undefined && !isWithin(tokenStacks, from);
  const held = before && heldOf(before, context);
  const isDissolved = from === context.take_over && (context.appliedStacks.has(from) || !held?.hold.mark);
  const isTaken = isDissolved || (from !== null && declared?.take_from === from && from !== stack);
  const isFree = !held || held.digest === ONLY_NAMED || isTaken;
  const exists = isFree || isUpdate ? undefined : objectionToTaking(held, context, change);
  // A handover keeps the stack, so none can come for these.
  if (held && exists && (isApplied(from, context) || from !== stack || isOutside)) {
    const owner =
      from && `It belongs to stack ${quote(from)}, from which take_from or ENCAPI_TAKE_OVER=${from} takes it`;
    const scope = from && isOutside && 'Each of these needs a full token';
    throw new EncapiError('conflict', [existsText(held), owner, scope].filter(Boolean).join('. '));
  }
  refuseAppliedStacks(name, from, stack, declared, context);
  if (held && isUpdate && !isTaken) requireHold(held, prior.revision, context);
  return { ...givenUp, declared, stack, exists };
}
