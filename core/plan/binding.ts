import { EncapiError } from '../errors/encapi-error.ts';
import { type FieldChange, flatten, parameterOfField } from '../model/field-changes.ts';
import { isDangerous } from '../model/impact.ts';
import type { Node } from '../model/records.ts';
import { counted, someOf } from '../text/display.ts';
import { differingEntries } from '../values/compare.ts';
import type { Params, Value } from '../values/value.ts';
import { yamlValue } from '../values/yaml-writer.ts';
import type { Side } from './comparison.ts';
import { type Effect, type HostEffect, isWritten, withoutOverride } from './effect.ts';
import { fieldsBetween } from './effect-fields.ts';
import { isDangerousField } from './plan-text.ts';
import { nameOfStep, type Step, type Steps } from './steps.ts';

// Binds a commit to the effect that its plan showed. The plan gives out a binding, and the commit brings it back.
// Plans are not stored, so a plan needs only a read token and a read-only transaction, and any replica can take the commit.
//
// A binding starts with a digest of the deletions and reclassifications. After a dot comes a digest of all other changes
// to listed hosts and to groups, and of the parameters that admitted hosts lose. A plan with unknown values has `NAMED`
// there, or nothing if it could not name every new node. No digest depends on an override, so making or ending one spoils no plan.

/** How much of a write its plan could show. */
export type Coverage = 'all' | 'names' | 'part';

/** The binding of a plan that could not ask the server. */
export const NOTHING_SHOWN = 'none';
const NAMED = 'named';

export interface BoundWrite {
  effect: Effect;
  steps: Steps;
  /** The name that the stack had, if the write renames it. */
  former?: string;
  /** A hash function, which gives hexadecimal digits. */
  digest: (text: string) => string;
}

export function declaredSides({ before, after }: Step<Node>): Step<Node> {
  return { before: before && withoutOverride(before), after: after && withoutOverride(after) };
}

/** A plan shows such a node in full, whether or not the host has asked by then. */
export function isNewlyListed({ listed }: HostEffect): boolean {
  return !listed.before && listed.after !== undefined;
}

/** Only what changes, so that it stays when another write gives the host another class. It has no value of a parameter. */
function reclassificationOf(sides: Step<Side>): string {
  const line = ({ field, before = null, after = null }: FieldChange): string =>
    yamlValue(parameterOfField(field) === undefined ? [field, before, after] : field);
  return fieldsBetween(sides).filter(isDangerousField).map(line).sort().join('\n');
}

function dangerDigest({ effect, digest }: BoundWrite): string {
  const changeDigest = effect.comparisons.shared((sides) => digest(reclassificationOf(sides)));
  const lines = effect.hosts
    .filter((host) => isDangerous(host.impact) && !isNewlyListed(host))
    .map(({ certname, impact, answered }) => {
      const change = impact === 'deleted' || !answered.after ? '' : changeDigest(declaredSides(answered));
      return `${certname} ${impact === 'reclassified' ? '' : impact}${change}`;
    });
  return digest(lines.sort().join('\n'));
}

/** The values for which `Comparisons.shared` has placeholders, where they change. */
function ownValues({ before, after }: Step<Node>): Value {
  const values = (node?: Node): Params => flatten({ params: node?.params, classes: node?.classes });
  if (!before) return [after?.params ?? {}, after?.classes ?? {}];
  return differingEntries(values(before), values(after)).map((entry) => [
    entry.key,
    entry.before ?? null,
    entry.after ?? null,
  ]);
}

function valueDigest({ effect, steps, former, digest }: BoundWrite): string {
  const fieldsDigest = effect.comparisons.shared((sides) => {
    const lines = fieldsBetween(sides).map((change) =>
      yamlValue(Object.entries(change).filter(([, part]) => part !== undefined)),
    );
    return digest(lines.sort().join('\n'));
  });
  const ofHosts = effect.hosts.flatMap((host) => {
    const { before, after } = host.listed;
    // Admitted hosts come and go, so other values for one more of them spoil no plan.
    if (!after) return host.impact === 'loses_parameters' ? `${host.certname} ${fieldsDigest(host.answered)}` : [];
    // The same run may first apply the stack that a node is taken from, and so delete the node.
    const listed = before?.stack && ![after.stack, former].includes(before.stack) ? { after } : host.listed;
    return `${host.certname} ${fieldsDigest(declaredSides(listed))} ${isWritten(host) ? yamlValue(ownValues(listed)) : ''}`;
  });
  const ofGroups = steps.group.map(
    (step) => `group ${nameOfStep(step)} ${yamlValue([step.before ?? null, step.after ?? null])}`,
  );
  return digest([...ofHosts, ...ofGroups].sort().join('\n'));
}

export function bindingOf(write: BoundWrite, coverage: Coverage = 'all'): string {
  const danger = dangerDigest(write);
  return coverage === 'part' ? danger : `${danger}.${coverage === 'names' ? NAMED : valueDigest(write)}`;
}

export function coverageOf(binding: string): Coverage {
  const [, rest] = binding.split('.');
  if (rest === undefined) return 'part';
  return rest === NAMED ? 'names' : 'all';
}

function dangerText(hosts: HostEffect[]): string {
  return `delete or reclassify ${counted(hosts.length, 'host')}: ${someOf(hosts.map(({ certname }) => certname))}`;
}

function outOfDate(dangerous: HostEffect[]): EncapiError {
  const now = dangerous.length > 0 ? ` It would now ${dangerText(dangerous)}.` : '';
  const message = `this plan is out of date: something has changed on the server since this plan was made, so it would not do what it showed.${now} Plan again`;
  return new EncapiError('stale_plan', message);
}

function notShown(dangerous: HostEffect[]): EncapiError {
  return new EncapiError(
    'stale_plan',
    `this would ${dangerText(dangerous)}. The plan could not show all of that, because a value was unknown or the server has ` +
      'changed since. Plan again, and the plan will show it. If a value is unknown in every plan, fix it for one apply',
  );
}

/** Refuses a write that does something else than its plan showed. One that does nothing is always let through. */
export function refuseUnplanned(write: BoundWrite, binding: string): void {
  const { hosts } = write.effect;
  const coverage = coverageOf(binding);
  const dangerous = hosts.filter(({ impact }) => isDangerous(impact));
  const isHarmful = !dangerous.every(isNewlyListed);
  if (coverage === 'all') {
    if (hosts.length + write.steps.group.length === 0) return;
    const [danger, values] = binding.split('.');
    if (valueDigest(write) !== values || (isHarmful && dangerDigest(write) !== danger)) throw outOfDate(dangerous);
    return;
  }
  const unnamed = coverage === 'part' && dangerous.some(isNewlyListed);
  if (unnamed || (isHarmful && bindingOf(write, coverage) !== binding)) throw notShown(dangerous);
}

/**
 * The plan of a destroy cannot ask the server, and shows only what the state last committed. `committed` are the
 * certnames of that commit, if the server knows them.
 */
export function refuseUnplannedDestroy(stack: string, { hosts }: Effect, committed?: string[]): void {
  const shown = new Set(committed);
  const isShown = (host: HostEffect): boolean => isWritten(host) && (!committed || shown.has(host.certname));
  const unshown = hosts.filter((host) => !isShown(host));
  if (unshown.length === 0) return;
  const names = someOf(unshown.map(({ certname }) => certname));
  const [what, first] = unshown.some(isWritten)
    ? ['delete or change', 'apply the configuration']
    : ['change', "remove the stack's groups and role definitions from the configuration, and apply that"];
  throw new EncapiError(
    'stale_plan',
    `this would also ${what} ${counted(unshown.length, 'host')} that the plan of a destroy cannot show: ${names}. ` +
      `To see that in a plan, first ${first}. Or delete the stack with: encapi stack delete ${stack}`,
  );
}
