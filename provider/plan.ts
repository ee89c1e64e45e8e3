import { setOfResource } from '../core/codec/hcl.ts';
import { EncapiError } from '../core/errors/encapi-error.ts';
import { isDefinitionKind } from '../core/model/records.ts';
import { keyOf } from '../core/model/resources.ts';
import { namedHosts } from '../core/plan/host-lines.ts';
import { pendingOf } from '../core/plan/joint-effect.ts';
import type { ResourcePlan } from '../core/schemas/resources.ts';
import { isEmpty } from '../core/values/json.ts';
import { warningsAbout } from './diagnostics.ts';
import { namesOnly } from './drift.ts';
import {
  deletionWarnings,
  doubtWarnings,
  effectAttributes,
  jointWarnings,
  notesOf,
  uncertainWarning,
} from './plan-output.ts';
import { type Attributes, isUnknown, UNKNOWN } from './plugin/values.ts';
import type { Resource } from './schema.ts';
import { argumentsOf, nameIn, type Outcome, type Private, priorOf, type Run, setOf } from './state.ts';
import {
  hostsInDoubt,
  isSpelledAlike,
  mayKeepState,
  meansTheSame,
  ownedRecords,
  refuseOmittedConditions,
  refuseUnfit,
  type Write,
  writeOf,
} from './write.ts';

// Planning a resource. tofu asks again just before it applies a creation or an update, and tells the provider neither that
// nor what it was given the first time. It only checks that every known attribute is the same, which binds the apply to the plan.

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

/** Undefined if the state may stay as it is. */
async function planChange(
  { connection, objections, records, changes, deferrals }: Run,
  write: Write,
): Promise<Outcome | undefined> {
  const { resource, planned, prior, kept, name, priorName, isNameUnknown, written, stack } = write;
  const { kind } = resource;
  const key = keyOf(kind, name);
  const declared = setOfResource(kind, written);
  const isNewName = name !== priorName && !isNameUnknown;
  if (!prior && kept.replaced === name && !kept.isBehind) await objections.note('inState', kind, name);
  if (isNewName) await objections.note('created', kind, name);
  const change = {
    ...declared,
    stack,
    ...(prior ? { prior: priorOf(resource, prior, kept), plan: kept.plan } : { plan: deferrals.plan }),
  };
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
  // tofu gives the private data of a replacement to its deletion too. Without a refresh, `kept` is that of an earlier run.
  const plan = (prior && kept.plan) || run.connection.run;
  return { ...outcome, private: { ...kept, plan, replaced: priorName } };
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
