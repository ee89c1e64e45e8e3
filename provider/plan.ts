import { nameFieldOf, PLACEHOLDER, type ResourceSet, recordsOfStack, setOfResource } from '../core/codec/hcl.ts';
import { EncapiError, refusal } from '../core/errors/encapi-error.ts';
import { formatPath } from '../core/errors/problem.ts';
import { isDefinitionKind, KINDS, OWNED_KINDS } from '../core/model/records.ts';
import { keyOf, type ResourceKind } from '../core/model/resources.ts';
import { LATE } from '../core/model/tagged.ts';
import { namedHosts } from '../core/plan/host-lines.ts';
import { pendingOf } from '../core/plan/joint-effect.ts';
import type { ResourcePlan } from '../core/schemas/resources.ts';
import { sameValue } from '../core/values/compare.ts';
import { isEmpty } from '../core/values/json.ts';
import type { Params } from '../core/values/value.ts';
import { UNKNOWN_NAME } from './connection.ts';
import { warningsAbout } from './diagnostics.ts';
import { namesOnly, sameSets } from './drift.ts';
import {
  deletionWarnings,
  doubtWarnings,
  effectAttributes,
  jointWarnings,
  notesOf,
  uncertainWarning,
} from './plan-output.ts';
import type { OwnedRecord } from './planned-records.ts';
import { type Attributes, isUnknown, typedNulls, UNKNOWN } from './plugin/values.ts';
import type { Resource } from './schema.ts';
import { argumentsOf, nameIn, type Outcome, type Private, priorOf, type Run, setOf } from './state.ts';

// Planning a resource. tofu asks again just before it applies a creation or an update, and tells the provider neither that
// nor what it was given the first time. It only checks that every known attribute is the same, which binds the apply to the plan.

/** A creation or an update. */
interface Write {
  resource: Resource;
  /** The configuration with the defaults that the provider gives. */
  planned: Attributes;
  prior: Attributes | null;
  kept: Private;
  /** While it is unknown, the resource is planned under the name that it holds, or under a stand-in. */
  name: string;
  isNameUnknown: boolean;
  priorName?: string;
  /** The arguments, with that name. */
  written: Params;
  /** The stack that the configuration names. */
  stack: string | null | undefined;
}

function writeOf(resource: Resource, config: Attributes, prior: Attributes | null, kept: Private): Write {
  const { kind } = resource;
  const planned = { ...config };
  if ('description' in planned) planned.description ??= '';
  if (kind !== 'stack') planned.stack ??= prior?.stack ?? null;
  const isNameUnknown = nameIn(resource, planned) === LATE;
  const priorName = prior ? nameIn(resource, prior) : undefined;
  const heldName = kind === 'node' && kept.isBehind ? undefined : priorName;
  const name = isNameUnknown ? (heldName ?? UNKNOWN_NAME) : nameIn(resource, planned);
  const written = { ...argumentsOf(resource, planned), [nameFieldOf(kind)]: name };
  const named = isUnknown(config.stack) ? undefined : (config.stack as string | null);
  return {
    resource,
    planned,
    prior,
    kept,
    name,
    isNameUnknown,
    priorName,
    written,
    stack: kind === 'stack' ? name : named,
  };
}

/** The nodes and groups that the arguments of a resource declare. */
function ownedRecords(kind: ResourceKind, written: Params): OwnedRecord[] {
  return OWNED_KINDS.flatMap((each) => {
    const listed =
      kind === 'stack' ? recordsOfStack(each, written[KINDS[each].section])?.map(([, record]) => record) : [];
    return (kind === each ? [written] : (listed ?? [])).flatMap((record): OwnedRecord[] => {
      const name = String(record[nameFieldOf(each)]);
      const role = each === 'node' ? record.role : (record.admit as Params | null)?.role;
      return name === LATE || name === UNKNOWN_NAME ? [] : [[keyOf(each, name), role]];
    });
  });
}

async function planDeletion(
  run: Run,
  resource: Resource,
  prior: Attributes,
  kept: Private,
  isReplaced = false,
): Promise<Outcome> {
  const { connection, objections, records, changes, mode } = run;
  const { kind } = resource;
  const name = nameIn(resource, prior);
  const key = keyOf(kind, name);
  const plan = await connection.plan({
    kind,
    change: { prior: priorOf(resource, prior, kept) },
    declared: changes.defined,
  });
  const { deleted, reclassified, changed, disrupted } = plan;
  const isHandedOver = !plan.is_kept && (await objections.note('inState', kind, name));
  if (!plan.is_kept) records.noteRecords('deleters', key, ownedRecords(kind, argumentsOf(resource, prior)));
  await objections.refuseMoves();
  if (plan.users) records.noteUsers(name, plan.users);
  // The nodes of a replaced role are planned only after it, so their plans refuse in its place.
  if (plan.users && !isReplaced) await objections.refuseRolesInUse();
  const isSweptAlong = kind === 'stack' && deleted.length > 1 && mode === 'targeted destroy';
  const swept = `a destroy with -target would delete all ${deleted.length} nodes of ${key}, which depends on the target or is part of it. To rebuild one VM, use -replace`;
  await objections.enforceBrake({
    hosts: disrupted,
    reason: plan.brake ?? (isSweptAlong ? swept : undefined),
    deletionOf: key,
  });
  const deletion = { changed, deleted, isReleased: connection.allowsMassChange, reclassified, resource: key };
  return {
    state: null,
    private: { digest: kept.digest, plan: connection.run, deletion },
    diagnostics: [...notesOf(plan), ...(kind === 'node' || isHandedOver ? [] : deletionWarnings(key, plan))],
  };
}

/** `ignore_changes` copies the state into the configuration, and so would write the null in place of the server's value. */
function refuseUnfit({ written, kept }: Write): void {
  for (const path of kept.unfit ?? []) {
    if (path.reduce((value: unknown, step) => (value as Params | null)?.[step], written) !== null) continue;
    const advice = 'Write that as an object, in braces and without tomap or a type, or correct the value on the server';
    throw new EncapiError(
      'invalid',
      `on the server, ${formatPath(path)} does not fit the map or the list that holds it here. ${advice}`,
    );
  }
}

/** In a match, null is a condition. A type makes null of whatever is left out, which would then match other hosts than meant. */
function refuseOmittedConditions({ resource: { kind }, planned, name }: Write): void {
  const paths =
    kind === 'stack'
      ? typedNulls('dynamic', planned.groups).filter((path) => path[1] === 'match' && path.length > 2)
      : typedNulls('dynamic', planned.match).map((path) => [name, 'match', ...path]);
  const message =
    'is a null from a type or a variable, which could mean no condition or no value. For no condition, drop it, as with ' +
    '{ for field, condition in MATCH : field => condition if condition != null }. To match hosts that have no value, write [null]';
  if (paths.length > 0)
    throw refusal(
      'invalid',
      paths.map((path) => ({ path: ['groups', ...path], message })),
    );
}

function isSpelledAlike({ resource, prior, planned, written, isNameUnknown }: Write): boolean {
  return (
    prior !== null &&
    !isNameUnknown &&
    prior.stack === planned.stack &&
    sameValue(argumentsOf(resource, prior), written)
  );
}

/** tofu lets a plan keep the state's spelling of an argument, unless only one of the two is null. */
function mayKeepState({ resource, prior, planned }: Write): boolean {
  return resource.argumentNames.every((name) => (prior?.[name] === null) === (planned[name] === null));
}

/** As after an import, when the state has a map and the configuration has `jsonencode` of it. */
function meansTheSame(write: Write, before: ResourceSet | undefined, after: ResourceSet): boolean {
  const { prior, planned, name, priorName, isNameUnknown } = write;
  const isKnown = after.unknown.length === 0 && !isNameUnknown;
  return (
    before !== undefined &&
    isKnown &&
    name === priorName &&
    prior?.stack === planned.stack &&
    sameSets(before.set, after.set)
  );
}

function plannedState(write: Write, plan: ResourcePlan, isCertain: boolean, inDoubt: string[]): Attributes {
  const { planned, prior, stack } = write;
  return {
    ...planned,
    ...(!prior && !stack && { stack: UNKNOWN }),
    revision: UNKNOWN,
    ...effectAttributes(plan, isCertain),
    ...(inDoubt.length > 0 && { deleted_hosts: UNKNOWN }),
  };
}

/** The hosts in the state that are deleted, unless an unknown certname turns out to be theirs. */
function hostsInDoubt(
  { resource: { kind }, prior, name, isNameUnknown, written }: Write,
  before: ResourceSet | undefined,
  after: ResourceSet,
): string[] {
  if (kind === 'node') return prior && isNameUnknown && name !== UNKNOWN_NAME ? [name] : [];
  const certnamesOf = (of?: ResourceSet): string[] => of?.set.nodes?.map(({ certname }) => String(certname)) ?? [];
  const declared = new Set(certnamesOf(after));
  // Nodes that are unknown as a whole say nothing of any host, so they may delete none.
  return declared.has(PLACEHOLDER) && written.nodes !== LATE
    ? certnamesOf(before).filter((each) => !declared.has(each))
    : [];
}

/** Undefined if the state may stay as it is. */
async function planChange(
  { connection, objections, records, changes }: Run,
  write: Write,
): Promise<Outcome | undefined> {
  const { resource, planned, prior, kept, name, priorName, isNameUnknown, written, stack } = write;
  const { kind } = resource;
  const key = keyOf(kind, name);
  const declared = setOfResource(kind, written);
  const isNewName = name !== priorName && !isNameUnknown;
  if (!prior && kept.replaced === name && !kept.isBehind) await objections.note('inState', kind, name);
  if (isNewName) await objections.note('created', kind, name);
  const change = { ...declared, stack, prior: prior ? priorOf(resource, prior, kept) : undefined, plan: kept.plan };
  const plan = await connection.plan({ kind, change, asOf: prior ? kept.asOf : undefined, declared: changes.defined });
  // Without a refresh, nothing else has said that the state holds the name that it may give up.
  if (priorName && (isNewName || isNameUnknown) && !plan.is_kept) await objections.note('inState', kind, priorName);
  if (plan.exists) await objections.refuseExisting(key, plan.exists);
  const before = prior ? setOf(resource, prior) : undefined;
  if (mayKeepState(write) && meansTheSame(write, before, declared) && !connection.takesOver) return undefined;
  if (kind === 'stack')
    records.noteRecords(
      'deleters',
      key,
      plan.deleted.map((certname) => [keyOf('node', certname), undefined]),
    );

  const deletionOf = kind !== 'stack' && isNewName && priorName ? keyOf(kind, priorName) : undefined;
  const inDoubt = hostsInDoubt(write, before, declared);
  // The apply would learn of the deletion of each single node only after it had made the earlier ones.
  const maybeDeleted = (kind === 'node' ? inDoubt : []).map(
    (certname) => ({ certname, impact: 'deleted', stack: prior?.stack as string | null }) as const,
  );
  await objections.enforceBrake({
    hosts: [...plan.disrupted, ...maybeDeleted],
    reason: plan.brake,
    deletionOf,
    isInDoubt: maybeDeleted.length > 0,
  });
  const joint = changes.add(key, pendingOf(before, declared, stack ?? (prior?.stack as string | null) ?? null), plan);
  const isCertain = plan.is_certain && !isNameUnknown && !isUnknown(planned.stack);
  const isNewNode = kind === 'node' && !prior && namedHosts(plan).length === 0;
  const diagnostics = [
    ...warningsAbout(plan.warnings, resource),
    ...notesOf(plan),
    ...(isCertain ? [] : [uncertainWarning(key, plan, isNewNode)]),
    ...doubtWarnings(inDoubt),
    ...jointWarnings(joint, isNewNode),
  ];
  return { state: plannedState(write, plan, isCertain, inDoubt), diagnostics: changes.isApplying ? [] : diagnostics };
}

async function planWrite(run: Run, write: Write): Promise<Outcome> {
  const { resource, planned, prior, kept, name, priorName, isNameUnknown, written } = write;
  const { kind } = resource;
  refuseUnfit(write);
  refuseOmittedConditions(write);
  if (!prior && kept.replaced && isNameUnknown && (kind === 'group' || kind === 'stack')) {
    const advice = 'It is updated in place, so replace only what it refers to, and remove any replace_triggered_by';
    throw new EncapiError(
      'conflict',
      `${keyOf(kind, kept.replaced)} cannot be replaced without a gap while its new name is unknown. ${advice}`,
    );
  }
  // A replacement is planned twice, the second time as a creation that has the private data of the first.
  const isSecondPlan = !prior && !isEmpty(kept);
  if (!isNameUnknown && !isSecondPlan && (kind === 'stack' || !namesOnly(kind, written)))
    run.changes.declare(kind, name);
  if (isDefinitionKind(kind)) run.changes.define(kind, name);
  // Only a replacement has a deletion of its own, which can wait until the nodes have left.
  if (prior && isDefinitionKind(kind) && (isNameUnknown || name !== priorName)) {
    return { ...(await planDeletion(run, resource, prior, kept, true)), state: planned, requiresReplace: ['name'] };
  }
  const respelled = mayKeepState(write) ? prior : { ...planned, revision: prior?.revision };
  const outcome = isSpelledAlike(write) ? { state: respelled } : ((await planChange(run, write)) ?? { state: prior });
  if (kind === 'node')
    run.deferrals.noteNode({
      priorName,
      replaced: kept.replaced,
      isNameUnknown,
      isChanging: outcome.state !== prior,
    });
  // A node whose certname is unknown is planned under its old one, which it does not claim.
  if (kind === 'node' && isNameUnknown) run.records.noteRole(keyOf(kind, name), written.role);
  else run.records.noteRecords('declarers', keyOf(kind, name), ownedRecords(kind, written));
  await run.objections.refuseMoves();
  if (!isDefinitionKind(kind)) await run.objections.refuseRolesInUse();
  // tofu gives the private data of a replacement to its deletion too.
  return { ...outcome, private: { ...kept, plan: kept.plan ?? run.connection.run, replaced: priorName } };
}

export async function planResource(
  run: Run,
  resource: Resource,
  config: Attributes | null,
  prior: Attributes | null,
  kept: Private,
): Promise<Outcome> {
  if (!config) return prior ? planDeletion(run, resource, prior, kept) : { state: null };
  // A destroy starts with an ordinary plan, which it only uses to refresh. No refusal of that may stop it.
  if (run.mode.endsWith('destroy')) return { state: { ...config, revision: UNKNOWN } };
  return planWrite(run, writeOf(resource, config, prior, kept));
}
