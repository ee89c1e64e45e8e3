import { EncapiError } from '../errors/encapi-error.ts';
import { sameValue } from '../values/compare.ts';

// Which environment a node is in, and every way in which that changes.

/** The environment in which the agent, not the ENC, chooses. */
export const TESTING = 'testing';

/** The node is where it was declared to be. An apply that declares another environment moves it. */
export type Assignment = {
  kind: 'assigned';
  environment: string;
  /** Where it came from, which a PUT into `testing` remembers. */
  previous: string | null;
};

/** The node is held in another environment than its declared one. Applies leave it there. */
export type Override = {
  kind: 'override';
  environment: string;
  /** The declared environment, which it returns to. */
  previous: string;
  /** Without an end, it lasts until someone ends it. */
  until: string | null;
  reason: string | null;
};

export type Placement = Assignment | Override;

export function assignedTo(environment: string, previous: string | null = null): Assignment {
  return { kind: 'assigned', environment, previous };
}

/** The environment that an apply compares with: where the node is, or where it returns to after an override. */
export function declaredEnvironment(placement: Placement): string {
  return placement.kind === 'override' ? placement.previous : placement.environment;
}

export function overrideOf(placement: Placement | undefined): Override | undefined {
  return placement?.kind === 'override' ? placement : undefined;
}

/** A node PUT. It keeps an override that it repeats. Entering `testing` remembers the way back, and leaving it forgets. */
export function afterPut(current: Placement | undefined, environment: string): Placement {
  if (current?.environment === environment && (current.kind === 'override' || environment === TESTING)) return current;
  if (!current || environment !== TESTING) return assignedTo(environment);
  const previous = declaredEnvironment(current);
  return assignedTo(TESTING, previous === TESTING ? null : previous);
}

/** Whether a PUT sends back a node that was read during a timed override, which has ended since. */
export function repeatsEndedOverride(
  current: Placement,
  sent: { environment: string; previous_environment?: string | null; override_until?: string | null },
): boolean {
  const hasReturned = current.kind === 'assigned' && current.environment === sent.previous_environment;
  return Boolean(sent.override_until) && hasReturned && current.environment !== sent.environment;
}

/** The environment route. A move to `testing`, or any move with an end, is an override. Repeating one keeps its end. */
export function afterMove(current: Placement, environment: string, until?: string, reason?: string): Placement {
  if (environment !== TESTING && until === undefined) return assignedTo(environment);
  const previous = environment === TESTING ? afterPut(current, TESTING).previous : declaredEnvironment(current);
  if (previous === null || previous === environment) {
    if (until === undefined) return assignedTo(environment);
    throw new EncapiError('conflict', `the node belongs in ${environment}, so it has no environment to return to`);
  }
  const repeated = current.environment === environment ? overrideOf(current) : undefined;
  return {
    kind: 'override',
    environment,
    previous,
    until: until ?? repeated?.until ?? null,
    reason: reason ?? repeated?.reason ?? null,
  };
}

/** An apply leaves an override in place, and changes only where it leads back to. */
export function afterApply(current: Placement | undefined, environment: string): Placement {
  if (current && declaredEnvironment(current) === environment) return current;
  if (current?.kind !== 'override' || current.environment === environment) return assignedTo(environment);
  return { ...current, previous: environment };
}

export function afterLeavingTesting({ environment, previous }: Placement): Placement {
  if (environment !== TESTING) throw new EncapiError('conflict', 'node is not in testing');
  if (previous === null) throw new EncapiError('conflict', 'node has no previous environment to restore');
  return assignedTo(previous);
}

export function afterEndingOverride(current: Placement): Placement {
  if (current.kind !== 'override') throw new EncapiError('conflict', 'node has no override');
  return afterExpiry(current);
}

export function afterExpiry(current: Placement): Placement {
  return current.kind === 'override' ? assignedTo(current.previous) : current;
}

/**
 * Whether a change alters an override, which a `testing` token may do only to its own. As on the Go encapi,
 * any of them may end a move to `testing` that has no end and no reason.
 */
export function needsOverrideAuthor(before: Placement, after: Placement): boolean {
  if (before.kind !== 'override' || sameValue(before, after)) return false;
  const isPlain = before.environment === TESTING && before.until === null && !before.reason;
  return !isPlain || after.kind === 'override';
}
