import { nameFieldOf, type ResourceSet, setOfResource } from '../core/codec/hcl.ts';
import type { Path } from '../core/errors/problem.ts';
import type { ResourcePlan } from '../core/schemas/resources.ts';
import type { Params, Value } from '../core/values/value.ts';
import type { Connection } from './connection.ts';
import type { Deferrals } from './deferrals.ts';
import type { Diagnostic } from './diagnostics.ts';
import type { Objections } from './objections.ts';
import type { PlannedRecords } from './planned-records.ts';
import { type Attributes, toValue } from './plugin/values.ts';
import type { RunChanges } from './run-changes.ts';
import type { Resource } from './schema.ts';
import type { Mode } from './surroundings.ts';

// What tofu keeps of a resource, and what the provider keeps during one run.

export interface Run {
  connection: Connection;
  objections: Objections;
  changes: RunChanges;
  records: PlannedRecords;
  deferrals: Deferrals;
  mode: Mode;
}

/** `encapi show-plan` reads it too. */
export interface PlannedDeletion extends Pick<ResourcePlan, 'deleted' | 'reclassified' | 'changed'> {
  isReleased: boolean;
  /** Such as `group edge`. */
  resource: string;
}

/** What tofu keeps for the provider beside the attributes. From a plan, only that of the refresh or of a deletion reaches the apply. */
export interface Private {
  /** Of the contents, as last read or written. */
  digest?: string;
  /** The moment of the refresh. */
  asOf?: string;
  /** The run that has refreshed the resource, or planned its deletion. */
  plan?: string;
  /** Set if another state has written the resource since this one did. */
  isBehind?: boolean;
  /** A run whose write got no reply, and may have been stored. */
  lostRun?: string;
  /** The name in the state, which the second plan of a replacement is not told. */
  replaced?: string;
  /** Where the state has null for a value on the server, because that does not fit the type of a map or must not be shown. */
  unfit?: Path[];
  /** Set between an import and its first read. */
  isImported?: boolean;
  /** What the plan of a deletion has shown. */
  deletion?: PlannedDeletion;
}

export interface Outcome {
  state: Attributes | null;
  private?: Private;
  diagnostics?: Diagnostic[];
  requiresReplace?: string[];
}

function valueAt(resource: Resource, attributes: Attributes, name: string): Value {
  return toValue(resource.attributes[name]?.type ?? 'string', attributes[name]);
}

export function argumentsOf(resource: Resource, attributes: Attributes): Params {
  return Object.fromEntries(resource.argumentNames.map((name) => [name, valueAt(resource, attributes, name)]));
}

/** It is `LATE` while the name is unknown. */
export function nameIn(resource: Resource, attributes: Attributes): string {
  return String(valueAt(resource, attributes, nameFieldOf(resource.kind)));
}

export function setOf(resource: Resource, attributes: Attributes): ResourceSet {
  return setOfResource(resource.kind, argumentsOf(resource, attributes));
}

/** The resource as a change names it. */
export function priorOf(
  resource: Resource,
  prior: Attributes,
  { digest }: Private,
): { name: string; revision: { digest?: string; mark: string | null } } {
  return { name: nameIn(resource, prior), revision: { digest, mark: prior.revision as string | null } };
}

export function nullAttributes(names: string[]): Attributes {
  return Object.fromEntries(names.map((name) => [name, null]));
}
