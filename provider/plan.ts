import { nameFieldOf, type ResourceSet, setOfResource } from '../core/codec/hcl.ts';
import { isDefinitionKind } from '../core/model/records.ts';
import { LATE } from '../core/model/tagged.ts';
import { namedHosts } from '../core/plan/host-lines.ts';
import { pendingOf } from '../core/plan/joint-effect.ts';
import type { ResourcePlan } from '../core/schemas/resources.ts';
import { counted, printable, someOf } from '../core/text/display.ts';
import { sameValue } from '../core/values/compare.ts';
import { isEmpty } from '../core/values/json.ts';
import { UNKNOWN_NAME } from './connection.ts';
import { type Diagnostic, hostsText, warning, warningsAbout } from './diagnostics.ts';
import { namesOnly, sameSets } from './drift.ts';
import { keyOf } from './objections.ts';
import { type Attributes, isUnknown, UNKNOWN } from './plugin/values.ts';
import { argumentNames, type Resource } from './schema.ts';
import { argumentsOf, nameIn, type Outcome, type Private, priorOf, type Run, setOf, valueAt } from './state.ts';
import { isTargetedDestroy } from './surroundings.ts';

// Planning a resource. tofu asks again just before it applies a creation or an update, and tells the provider neither that
// nor what it was given the first time. It only checks that every known attribute is the same, which binds the apply to the plan.

const STOPS =
  'If that would delete or reclassify a host in a way that this plan does not show, the apply writes nothing here, and tofu reports an "inconsistent final plan". The next plan then shows the change.';

function notesOf({ notes }: ResourcePlan): Diagnostic[] {
  return notes.map((note) => warning(`encapi: ${note.split(/[,;:(] /)[0]}`, `${note}.`));
}

function jointWarnings(run: Run, lines: Record<string, string[]>, areNew: boolean): Diagnostic[] {
  if (isEmpty(lines) || run.changes.isApplying) return [];
  const summary = areNew ? 'New hosts also get' : `${someOf(Object.keys(lines))} also gets`;
  return [warning(`${summary} what this plan changes in roles and groups`, hostsText(lines))];
}

/** A deletion has no attributes in which to show its effect. */
function deletionWarnings(key: string, { deleted, reclassified, changed }: ResourcePlan): Diagnostic[] {
  const lines = [
    deleted.length > 0 && `It deletes ${counted(deleted.length, 'host')}: ${deleted.join(', ')}`,
    hostsText(reclassified),
    hostsText(changed),
  ];
  return lines.some(Boolean) ? [warning(`Destroying ${key} reaches hosts`, lines.filter(Boolean).join('\n'))] : [];
}

async function planDeletion(run: Run, resource: Resource, prior: Attributes, kept: Private): Promise<Outcome> {
  const { connection, objections, changes } = run;
  const { kind } = resource;
  const name = nameIn(resource, prior);
  const key = keyOf(kind, name);
  const plan = await connection.plan({
    kind,
    change: { prior: priorOf(resource, prior, kept) },
    declared: changes.defined,
  });
  const { deleted, reclassified, disrupted } = plan;
  const isHandedOver = !plan.is_kept && (await objections.note('inState', kind, name));
  const isSweptAlong = kind === 'stack' && deleted.length > 1 && (await isTargetedDestroy());
  const swept = `a destroy with -target would delete all ${deleted.length} nodes of ${key}, which depends on the target or is part of it. To rebuild one VM, use -replace`;
  await objections.enforceBrake({
    hosts: disrupted,
    reason: plan.brake ?? (isSweptAlong ? swept : undefined),
    deletionOf: key,
  });
  return {
    state: null,
    private: {
      digest: kept.digest,
      plan: connection.run,
      deletion: { deleted, reclassified, isReleased: connection.allowsMassChange },
    },
    diagnostics: [...notesOf(plan), ...(kind === 'node' || isHandedOver ? [] : deletionWarnings(key, plan))],
  };
}

function orNull<Shown extends object>(shown: Shown): Shown | null {
  return isEmpty(shown) ? null : shown;
}

function effectAttributes({ deleted, reclassified, added, changed }: ResourcePlan, isCertain: boolean): Attributes {
  return {
    deleted_hosts: orNull(deleted),
    reclassified_hosts: orNull(reclassified),
    added_hosts: isCertain ? orNull(added) : UNKNOWN,
    changed_hosts: isCertain ? orNull(changed) : UNKNOWN,
  };
}

/** What the attributes cannot show, because tofu would insist on it at the apply. */
function uncertainWarning(key: string, { added, changed }: ResourcePlan, isNewNode: boolean): Diagnostic {
  const known = hostsText({ ...added, ...changed }).replaceAll(UNKNOWN_NAME, '(known after apply)');
  const open = 'The rest depends on values that are known only after the apply.';
  const subject = key.replace(UNKNOWN_NAME, '(known after apply)');
  return warning(
    `What is known so far of ${subject}`,
    [known, isNewNode ? open : `${open} ${STOPS}`].filter(Boolean).join('\n\n'),
  );
}

function sameArguments(resource: Resource, a: Attributes, b: Attributes): boolean {
  return [...argumentNames(resource), 'stack'].every((name) =>
    sameValue(valueAt(resource, a, name), valueAt(resource, b, name)),
  );
}

/** tofu lets a plan keep the value in the state for one that is spelled differently, unless only one of them is null. */
function mayKeepState(resource: Resource, prior: Attributes, planned: Attributes): boolean {
  return argumentNames(resource).every((name) => (prior[name] === null) === (planned[name] === null));
}

/** The configuration with the defaults that the provider gives. */
function withDefaults(resource: Resource, config: Attributes, prior: Attributes | null): Attributes {
  const planned = { ...config };
  if ('description' in planned) planned.description ??= '';
  if (resource.kind !== 'stack') planned.stack ??= prior?.stack ?? null;
  return planned;
}

async function planWrite(
  run: Run,
  resource: Resource,
  config: Attributes,
  prior: Attributes | null,
  kept: Private,
): Promise<Outcome> {
  const { connection, objections, changes } = run;
  const { kind } = resource;
  const planned = withDefaults(resource, config, prior);
  const isNameUnknown = nameIn(resource, planned) === LATE;
  const priorName = prior && nameIn(resource, prior);
  const name = isNameUnknown ? (priorName ?? UNKNOWN_NAME) : nameIn(resource, planned);
  const key = keyOf(kind, name);
  const written = { ...argumentsOf(resource, planned), [nameFieldOf(kind)]: name };
  // A replacement is planned twice, the second time as a creation that has the private data of the first.
  const isReplacement = !prior && !isEmpty(kept);
  const isShared = kind !== 'stack' && namesOnly(kind, written);
  if (isDefinitionKind(kind)) changes.define(kind, name);
  const isReplaced = prior && isDefinitionKind(kind) && (isNameUnknown || name !== priorName);
  if (isReplaced) {
    const deletion = await planDeletion(run, resource, prior, kept);
    if (!isNameUnknown && !isShared) changes.declare(kind, name);
    return { ...deletion, state: planned, requiresReplace: ['name'] };
  }
  if (!isNameUnknown && !isShared && !isReplacement) changes.declare(kind, name);
  const unchanged = {
    state: prior,
    private: { ...kept, plan: kept.plan ?? connection.run, replaced: priorName ?? undefined },
  };
  if (prior && sameArguments(resource, prior, planned)) {
    return mayKeepState(resource, prior, planned)
      ? unchanged
      : { ...unchanged, state: { ...prior, ...planned, revision: prior.revision } };
  }

  const declared: ResourceSet = setOfResource(kind, written);
  const stack = kind === 'stack' ? name : isUnknown(config.stack) ? undefined : (config.stack as string | null);
  const change = { ...declared, stack, prior: prior ? priorOf(resource, prior, kept) : undefined, plan: kept.plan };
  const isNew = name !== priorName && !isNameUnknown;
  if (isReplacement && kept.replaced === name && !kept.isBehind) await objections.note('inState', kind, name);
  if (isNew) await objections.note('created', kind, name);
  const plan = await connection.plan({ kind, change, asOf: prior ? kept.asOf : undefined, declared: changes.defined });
  if (plan.exists) await objections.refuseExisting(key, plan.exists);

  const before = prior ? setOf(resource, prior) : undefined;
  const isSame =
    prior && declared.unknown.length === 0 && !isNameUnknown && name === priorName && prior.stack === planned.stack;
  if (
    isSame &&
    before &&
    mayKeepState(resource, prior, planned) &&
    prior.take_from === planned.take_from &&
    isRespelled(kind, before, declared)
  )
    return unchanged;

  const isRenamed = priorName !== null && isNew && kind !== 'stack';
  await objections.enforceBrake({
    hosts: plan.disrupted,
    reason: plan.brake,
    deletionOf: isRenamed ? keyOf(kind, priorName) : undefined,
  });
  const pending = pendingOf(before, declared, stack ?? (prior?.stack as string | null) ?? null);
  const joint = changes.add(key, pending, plan);
  const isCertain = plan.is_certain && !isNameUnknown && !isUnknown(config.stack);
  const mayBeRenamed = isNameUnknown && prior && kind === 'node';
  const keepsStack = config.stack !== null || (prior?.stack && name === priorName && !isNameUnknown && !isShared);
  const state = {
    ...planned,
    ...(kind !== 'stack' && !keepsStack && { stack: UNKNOWN }),
    revision: UNKNOWN,
    ...effectAttributes(plan, isCertain),
    ...(mayBeRenamed && { deleted_hosts: UNKNOWN }),
  };
  const areNew = !prior && namedHosts(plan).length === 0 && kind === 'node';
  const diagnostics = [
    ...(changes.isApplying ? [] : [...warningsAbout(plan.warnings, resource), ...notesOf(plan)]),
    ...(isCertain ? [] : [uncertainWarning(key, plan, !prior && kind === 'node')]),
    ...(mayBeRenamed
      ? [warning(`${printable(name)} may be deleted`, 'It is deleted if the certname turns out to be another.')]
      : []),
    ...jointWarnings(run, joint, areNew),
  ];
  // tofu gives the private data of a creation to the deletion that it replaces.
  return { state, private: unchanged.private, diagnostics };
}

/** For a stack, it also counts whether roles and environments are listed, and from where a record may be taken. */
function isRespelled(kind: Resource['kind'], before: ResourceSet, after: ResourceSet): boolean {
  return (
    sameSets(before.set, after.set) && (kind !== 'stack' || sameValue(Object.keys(before.set), Object.keys(after.set)))
  );
}

export function planResource(
  run: Run,
  resource: Resource,
  config: Attributes | null,
  prior: Attributes | null,
  kept: Private,
): Promise<Outcome> {
  if (config) return planWrite(run, resource, config, prior, kept);
  return prior ? planDeletion(run, resource, prior, kept) : Promise.resolve({ state: null });
}
