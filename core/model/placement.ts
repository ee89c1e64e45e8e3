import { EncapiError } from '../errors/encapi-error.ts';
import { sameValue } from '../values/compare.ts';
import { type Placement, TESTING } from './records.ts';

// Every rule about `environment`, `previous_environment` and overrides.

export function placedIn(environment: string): Placement {
  return {
    environment,
    previous_environment: null,
    override_environment: null,
    override_until: null,
    override_reason: null,
  };
}

function placementOf(node: Placement): Placement {
  const { environment, previous_environment, override_environment, override_until, override_reason } = node;
  return { environment, previous_environment, override_environment, override_until, override_reason };
}

export function isOverridden(node: Placement): boolean {
  return node.override_environment === node.environment && node.previous_environment !== null;
}

/** The environment that a stack is held to: where the node is, or where it returns to after an override. */
export function declaredEnvironment(node: Placement): string {
  return (isOverridden(node) && node.previous_environment) || node.environment;
}

/** A node PUT: entering `testing` remembers the way back, and leaving it forgets. It leaves an override that it repeats. */
export function afterPut(node: Placement | undefined, environment: string): Placement {
  if (node && isOverridden(node) && node.environment === environment) return placementOf(node);
  if (!node || environment !== TESTING) return placedIn(environment);
  if (node.environment === TESTING) return placementOf(node);
  const previous = declaredEnvironment(node);
  return { ...placedIn(TESTING), previous_environment: previous === TESTING ? null : previous };
}

/** Whether a PUT sends back a node that was read during a timed override, which has ended since. */
export function repeatsEndedOverride(
  node: Placement,
  sent: Partial<Pick<Placement, 'previous_environment' | 'override_until'>>,
): boolean {
  return Boolean(sent.override_until) && !isOverridden(node) && node.environment === sent.previous_environment;
}

/** The environment route. A move to `testing`, or any move with an end, is an override. Repeating one keeps its end. */
export function afterMove(node: Placement, environment: string, until?: string, reason?: string): Placement {
  if (environment !== TESTING && until === undefined) return placedIn(environment);
  const previous = environment === TESTING ? afterPut(node, TESTING).previous_environment : declaredEnvironment(node);
  if (previous === null || previous === environment) {
    if (until === undefined) return placedIn(environment);
    throw new EncapiError('conflict', `the node belongs in ${environment}, so it has no environment to return to`);
  }
  const repeats = isOverridden(node) && node.environment === environment;
  return {
    environment,
    previous_environment: previous,
    override_environment: environment,
    override_until: until ?? (repeats ? node.override_until : null),
    override_reason: reason ?? (repeats ? node.override_reason : null),
  };
}

/** An apply leaves an override in place and changes only where it leads back to. */
export function afterApply(node: Placement | undefined, environment: string): Placement {
  if (!node) return placedIn(environment);
  if (declaredEnvironment(node) === environment) return placementOf(node);
  if (!isOverridden(node) || node.environment === environment) return placedIn(environment);
  return { ...placementOf(node), previous_environment: environment };
}

export function afterLeavingTesting(node: Placement): Placement {
  if (node.environment !== TESTING) throw new EncapiError('conflict', 'node is not in testing');
  if (node.previous_environment === null) {
    throw new EncapiError('conflict', 'node has no previous environment to restore');
  }
  return placedIn(node.previous_environment);
}

export function afterEndingOverride(node: Placement): Placement {
  if (!isOverridden(node)) throw new EncapiError('conflict', 'node has no override');
  return placedIn(declaredEnvironment(node));
}

export function afterExpiry(node: Placement): Placement {
  if (isOverridden(node)) return placedIn(declaredEnvironment(node));
  // An override that psql has already undone only needs its traces cleared.
  return { ...placedIn(node.environment), previous_environment: node.previous_environment };
}

/**
 * Whether a change alters an override, which a `testing` token may do only to its own. As on the Go encapi,
 * any of them may end a move to `testing` that has no end and no reason.
 */
export function needsOverrideAuthor(before: Placement, after: Placement): boolean {
  if (!isOverridden(before) || sameValue(placementOf(before), placementOf(after))) return false;
  const isPlain = before.environment === TESTING && before.override_until === null && !before.override_reason;
  return !isPlain || isOverridden(after);
}
