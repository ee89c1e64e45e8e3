import { nameFieldOf, PLACEHOLDER, type ResourceSet, recordsOfStack } from '../core/codec/hcl.ts';
import { EncapiError, refusal } from '../core/errors/encapi-error.ts';
import { formatPath } from '../core/errors/problem.ts';
import { KINDS, OWNED_KINDS } from '../core/model/records.ts';
import { keyOf, type ResourceKind } from '../core/model/resources.ts';
import { LATE } from '../core/model/tagged.ts';
import { sameValue } from '../core/values/compare.ts';
import type { Params } from '../core/values/value.ts';
import { UNKNOWN_NAME } from './connection.ts';
import { sameSets } from './drift.ts';
import type { OwnedRecord } from './planned-records.ts';
import { type Attributes, isUnknown, typedNulls } from './plugin/values.ts';
import type { Resource } from './schema.ts';
import { argumentsOf, nameIn, type Private } from './state.ts';

// What the configuration and the state of a resource say about its creation or update, before the server is asked.

/** A creation or an update. */
export interface Write {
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

export function writeOf(resource: Resource, config: Attributes, prior: Attributes | null, kept: Private): Write {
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
export function ownedRecords(kind: ResourceKind, written: Params): OwnedRecord[] {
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

/** `ignore_changes` copies the state into the configuration, and so would write the null in place of the server's value. */
export function refuseUnfit({ written, kept }: Write): void {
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
export function refuseOmittedConditions({ resource: { kind }, planned, name }: Write): void {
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

export function isSpelledAlike({ resource, prior, planned, written, isNameUnknown }: Write): boolean {
  return (
    prior !== null &&
    !isNameUnknown &&
    prior.stack === planned.stack &&
    sameValue(argumentsOf(resource, prior), written)
  );
}

/** tofu lets a plan keep the state's spelling of an argument, unless only one of the two is null. */
export function mayKeepState({ resource, prior, planned }: Write): boolean {
  return resource.argumentNames.every((name) => (prior?.[name] === null) === (planned[name] === null));
}

/** As after an import, when the state has a map and the configuration has `jsonencode` of it. */
export function meansTheSame(write: Write, before: ResourceSet | undefined, after: ResourceSet): boolean {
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

/** The hosts in the state that are deleted, unless an unknown certname turns out to be theirs. */
export function hostsInDoubt(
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
