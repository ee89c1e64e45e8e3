import { type Layer, type Resolution, resolve } from '../classify/resolve.ts';
import { EncapiError } from '../errors/encapi-error.ts';
import { type FieldChange, INCLUDED, isOfParamsOrClasses, parameterOfField } from '../model/field-changes.ts';
import { isDangerous as isDangerousImpact } from '../model/impact.ts';
import type { Estate, ResourceChanges, ResourcePlan } from '../schemas/resources.ts';
import { asciiOnly, counted, shorten, someOf } from '../text/display.ts';
import { holdsClearSecret } from '../values/clear-secrets.ts';
import { groupBy } from '../values/group-by.ts';
import { compareText } from '../values/json.ts';
import { declaredSides, isNewlyListed } from './binding.ts';
import type { Side } from './comparison.ts';
import type { Effect, HostEffect } from './effect.ts';
import { fieldsBetween } from './effect-fields.ts';
import { isDangerousField, showValue } from './plan-text.ts';
import type { StoredRecords } from './reconcile.ts';
import { SensitiveFields } from './sensitive.ts';
import type { Step } from './steps.ts';
import { verbOf } from './summary.ts';

// The effect as the attributes of a resource show it, and the check that a commit keeps to them.
//
// tofu plans a resource again just before it applies it, and stops if an attribute differs. So no line depends on the value
// of a node's own parameter, which may have been unknown the first time, and may be sensitive. tofu's own diff shows those.

export type ShownEffect = Pick<ResourcePlan, 'deleted' | 'reclassified' | 'added' | 'changed'>;
type Lines = ShownEffect['changed'];

/** Whether a plan may show the value that a role or group gives to a field. `role` is that of the host. */
type ShowsValue = (layer: Layer, role: string | null, field: string) => boolean;

/**
 * tofu does not tell a provider which values are sensitive. So a plan shows a value only from a stack that is applied in
 * another way, and only if that has not marked it.
 */
export function showsValueAmong(
  applied: NonNullable<Estate['applied']>,
  stored: Pick<StoredRecords, 'role' | 'group'>,
): ShowsValue {
  const open = new Map<unknown, SensitiveFields>(
    applied.flatMap(({ stack, hidden }) => (hidden ? [[stack, new SensitiveFields(hidden)]] : [])),
  );
  return ({ group }, role, field) => {
    const source = group === undefined ? stored.role.get(role ?? '') : stored.group.get(group);
    return open.get(source?.stack)?.has(field) === false;
  };
}

/** For hosts that are neither deleted nor reclassified. */
const MOST = { names: 20, entries: 100, characters: 100 };
const NOTHING_SHARED = 'nothing from its role or from groups';
const HOST_SEPARATOR = ', ';

interface HostLines {
  dangerous: string[];
  other: string[];
}

function layerOf({ params, classes }: Resolution, field: string): Layer | undefined {
  const [, className] = field.match(/^classes\.([^.]+)/) ?? [];
  const name = parameterOfField(field);
  if (className === undefined) return name === undefined ? undefined : params.get(name)?.layer;
  const given = classes.get(className);
  return (name === undefined ? given?.listed : given?.params.get(name))?.layer;
}

function subjectOf({ field, before, after }: FieldChange): string {
  const isClass = (before ?? after) === INCLUDED && parameterOfField(field) === undefined;
  return isClass ? field.replace('classes.', 'class ') : field;
}

function linesBetween(sides: Step<Side>, showsValue: ShowsValue): HostLines {
  const lines: HostLines = { dangerous: [], other: [] };
  if (!sides.after) return lines;
  const { role } = sides.after.node;
  const resolution = resolve(sides.after.node, sides.after.layers);
  for (const change of fieldsBetween(sides)) {
    const { field, before, after, exact_before, exact_after } = change;
    const isDangerous = sides.before !== undefined && isDangerousField(change);
    const list = isDangerous ? lines.dangerous : lines.other;
    const value = (): string => showValue(after, exact_after);
    if (!isOfParamsOrClasses(field)) {
      if (sides.before) list.push(`${field}: ${showValue(before, exact_before)} -> ${value()}`);
      continue;
    }
    const layer = after === undefined ? undefined : layerOf(resolution, field);
    const isShared = layer?.name === 'role' || layer?.name === 'group';
    const parameter = parameterOfField(field);
    if (parameter !== undefined && after !== undefined && !isShared && !isDangerous) continue;
    const isShown =
      isShared && parameter !== undefined && showsValue(layer, role, field) && !holdsClearSecret(after, [parameter]);
    const text = `${sides.before ? `${verbOf(change)} ` : ''}${subjectOf(change)}`;
    const source = isShared ? ` (${layer.name} ${layer.group ?? role})` : '';
    // Another value is no other reclassification, so a dangerous line has none.
    list.push(text + (isShown && !isDangerous ? ` = ${shorten(value(), MOST.characters)}` : '') + source);
  }
  // Terraform would normalise other Unicode.
  return { dangerous: lines.dangerous.map(asciiOnly), other: lines.other.map(asciiOnly) };
}

/** Hosts that change alike share an entry. */
function byHosts(hosts: [certname: string, lines: string[]][], isCut: boolean): Lines {
  const listed = hosts.filter(([, lines]) => lines.length > 0).sort(([a], [b]) => compareText(a, b));
  const equal = [...groupBy(listed, ([, lines]) => lines.join('\n')).values()];
  const entries = equal.slice(0, isCut ? MOST.entries : undefined).map((alike): [string, string[]] => {
    const names = alike.slice(0, isCut ? MOST.names : undefined).map(([certname]) => certname);
    const more = alike.length > names.length ? [`and ${alike.length - names.length} more`] : [];
    return [[...names, ...more].join(HOST_SEPARATOR), alike[0]?.[1] ?? []];
  });
  const rest = equal.slice(entries.length).flat().length;
  return Object.fromEntries(rest > 0 ? [...entries, [`and ${rest} more`, ['not listed here']]] : entries);
}

/** The hosts that the key of an entry names, and how many it only counts. */
export function hostsOfEntry(key: string): { names: string[]; more: number } {
  const names = key.split(HOST_SEPARATOR);
  const more = Number(names.at(-1)?.match(/^and (\d+) more$/)?.[1] ?? 0);
  return { names: more > 0 ? names.slice(0, -1) : names, more };
}

export function withoutValue(line: string): string {
  return line.replace(/ = .*( \((?:role|group) [^()]*\))$/, '$1');
}

export function namedHosts({ deleted, reclassified }: Pick<ShownEffect, 'deleted' | 'reclassified'>): string[] {
  return [...deleted, ...Object.keys(reclassified).flatMap((key) => hostsOfEntry(key).names)];
}

/** Gives the function that shows some hosts of an effect. With `isOnlyHost`, the resource itself says that its host is new. */
export function showing(
  { comparisons }: Effect,
  showsValue: ShowsValue = () => false,
): (hosts: HostEffect[], isOnlyHost?: boolean) => ShownEffect {
  const compare = comparisons.shared((sides) => linesBetween(sides, showsValue));
  return (hosts, isOnlyHost = false) => {
    const lists: Record<'reclassified' | 'added' | 'changed', [string, string[]][]> = {
      reclassified: [],
      added: [],
      changed: [],
    };
    for (const host of hosts) {
      const { certname, impact } = host;
      if (impact === 'deleted') continue;
      const uncertainty = host.uncertainty ? [asciiOnly(host.uncertainty)] : [];
      // Whether a new node has asked as an admitted host by now must not change what is shown.
      const { dangerous, other } = compare(declaredSides(isNewlyListed(host) ? host.listed : host.answered));
      if (isNewlyListed(host)) lists.added.push([certname, other.length > 0 || isOnlyHost ? other : [NOTHING_SHARED]]);
      else if (!isDangerousImpact(impact)) lists.changed.push([certname, [...dangerous, ...other]]);
      else {
        const lines = [...uncertainty, ...dangerous];
        lists.reclassified.push([certname, lines.length > 0 ? lines : ['is reclassified']]);
        lists.changed.push([certname, other]);
      }
    }
    return {
      deleted: hosts.flatMap(({ certname, impact }) => (impact === 'deleted' ? certname : [])).sort(),
      reclassified: byHosts(lists.reclassified, false),
      added: byHosts(lists.added, true),
      changed: byHosts(lists.changed, true),
    };
  };
}

/** Each deletion, and each line of a reclassification without its source, as a text that starts with the host. */
function claimsOf({ deleted, reclassified }: Pick<ShownEffect, 'deleted' | 'reclassified'>): string[] {
  return [
    ...deleted,
    ...Object.entries(reclassified).flatMap(([key, lines]) =>
      hostsOfEntry(key).names.flatMap((name) =>
        lines.map((line) => `${name} ${line.replace(/ \((?:role|group) .*/, '')}`),
      ),
    ),
  ];
}

/** Refuses a write that deletes or reclassifies a host in a way that its plan did not show. */
export function refuseUnshown(effect: Effect, shown: NonNullable<ResourceChanges['shown']>): void {
  const named = new Set(shown.named);
  const hosts = effect.hosts.filter(
    ({ certname, impact }) => impact === 'deleted' || (isDangerousImpact(impact) && !named.has(certname)),
  );
  const allowed = new Set(claimsOf(shown));
  const unshown = new Set(
    claimsOf(showing(effect)(hosts)).flatMap((claim) => (allowed.has(claim) ? [] : claim.replace(/ .*/s, ''))),
  );
  if (unshown.size === 0) return;
  throw new EncapiError(
    'stale_plan',
    `this plan is out of date: it would now delete or reclassify ${counted(unshown.size, 'host')} in a way that it did not ` +
      `show: ${someOf([...unshown])}. Something else has been written since it was made. Plan again, and the plan will show it`,
  );
}
