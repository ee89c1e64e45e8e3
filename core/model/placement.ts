import { EncapiError } from '../errors/encapi-error.ts';
import { sameValue } from '../values/compare.ts';

// Which environment a node is in, and every way in which that changes.

/** The environment in which the agent, not the ENC, chooses. */
export const TESTING = 'testing';

/** The node is where it was declared to be. An apply that declares another environment moves it. */
export type Assignment = {
  kind: 'assigned';
  /** Null for a verbatim node that names none, and so leaves the choice to the agent. */
  environment: string | null;
  /** Where it came from, which a PUT into `testing` remembers. */
  previous: string | null;
};

/** The node is held in another environment than its declared one. Applies leave it there. */
export type Override = {
  kind: 'override';
  environment: string;
  /** The declared environment, which it returns to. */
  previous: string | null;
  /** Without an end, it lasts until someone ends it. */
  until: string | null;
  reason: string | null;
};

export type Placement = Assignment | Override;

export function assignedTo(environment: string | null, previous: string | null = null): Assignment {
  return { kind: 'assigned', environment, previous };
}

/** The environment that an apply compares with: where the node is, or where it returns to after an override. */
export function declaredEnvironment(placement: Placement): string | null {
  return placement.kind === 'override' ? placement.previous : placement.environment;
}

/** The same placement with another declared environment. */
export function declaring(placement: Placement, environment: string | null): Placement {
  return placement.kind === 'override' ? { ...placement, previous: environment } : { ...placement, environment };
}

/** The environment record that a node refers to. A node without an environment counts as being in `testing`. */
export function statusOf(environment: string | null): string {
  return environment ?? TESTING;
}

export function statusesOf({ kind, environment, previous }: Placement): {
  environment: string;
  previous: string | null;
} {
  return { environment: statusOf(environment), previous: kind === 'override' ? statusOf(previous) : previous };
}

/** The environment that Puppet is told to use, if any. In `testing` the agent chooses, unless a verbatim node names it. */
export function imposedEnvironment(placement: Placement, verbatim: boolean): string | undefined {
  const { kind, environment, previous } = placement;
  const isDeclared = kind === 'assigned' || previous === environment;
  return environment === TESTING && !(verbatim && isDeclared) ? undefined : (environment ?? undefined);
}

export function overrideOf(placement: Placement | undefined): Override | undefined {
  return placement?.kind === 'override' ? placement : undefined;
}

function wayBackFromTesting(current: Placement): string | null {
  if (statusOf(current.environment) === TESTING) return current.previous;
  const declared = declaredEnvironment(current);
  return declared === TESTING ? null : declared;
}

/** A node PUT. It keeps an override that it repeats. Entering `testing` remembers the way back, and leaving it forgets. */
export function afterPut(current: Placement | undefined, environment: string): Placement {
  if (current?.kind === 'override' && current.environment === environment) return current;
  return assignedTo(environment, current && environment === TESTING ? wayBackFromTesting(current) : null);
}

/** Whether a PUT sends back a node that was read during a timed override, which has ended since. */
export function repeatsEndedOverride(
  current: Placement,
  sent: { environment: string; previous_environment?: string | null; override_until?: string | null },
): boolean {
  const status = statusOf(current.environment);
  const hasReturned = current.kind === 'assigned' && status === sent.previous_environment;
  return Boolean(sent.override_until) && hasReturned && status !== sent.environment;
}

/** The environment route. A move to `testing`, or any move with an end, is an override. Repeating one keeps its end. */
export function afterMove(current: Placement, environment: string, until?: string, reason?: string): Placement {
  if (environment !== TESTING && until === undefined) return assignedTo(environment);
  const declared = declaredEnvironment(current);
  const previous = environment === TESTING ? wayBackFromTesting(current) : declared;
  if (statusOf(previous) === environment) {
    if (until === undefined) return assignedTo(declared === null ? null : environment);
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
export function afterApply(current: Placement | undefined, environment: string | null): Placement {
  const status = statusOf(environment);
  const staysOverridden = current?.kind === 'override' && current.environment !== status;
  const stays = current && (staysOverridden || statusOf(declaredEnvironment(current)) === status);
  return stays ? declaring(current, environment) : assignedTo(environment);
}

export function afterLeavingTesting({ environment, previous }: Placement): Placement {
  if (statusOf(environment) !== TESTING) throw new EncapiError('conflict', 'node is not in testing');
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
