import { EncapiError } from './faults.ts';
import { type Placement, TESTING } from './model.ts';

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

/** A node PUT: entering `testing` remembers the way back, and leaving it forgets. */
export function afterPut(node: Placement | undefined, environment: string): Placement {
  if (!node || environment !== TESTING) return placedIn(environment);
  if (node.environment === TESTING) return placementOf(node);
  const previous = declaredEnvironment(node);
  return { ...placedIn(TESTING), previous_environment: previous === TESTING ? null : previous };
}

/** The environment route. A move to `testing`, or any move with an end, is an override. */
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
    override_until: until ?? null,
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
