import { afterExpiry, imposedEnvironment, overrideOf } from './placement.ts';
import type { Node } from './records.ts';

// With `use_last_environment`, which is on by default, an agent that is told no environment stays in the last one that
// it was told. So it leaves the environment of an override only if it is told another. An override that is followed by
// no environment strands the agent.

/** The environment that an override has Puppet told, if the node is under such an override. */
function overridingEnvironment({ placement, verbatim }: Node): string | undefined {
  return overrideOf(placement) && imposedEnvironment(placement, verbatim);
}

/** The environment in which the agent stays when the node's override ends, if it does not return. */
function strandedIn(node: Node): string | undefined {
  const environment = overridingEnvironment(node);
  return environment && !imposedEnvironment(afterExpiry(node.placement), node.verbatim) ? environment : undefined;
}

function keepsOverride(before: Node, after: Node): boolean {
  const earlier = overrideOf(before.placement);
  const later = overrideOf(after.placement);
  return earlier?.environment === later?.environment && earlier?.until === later?.until;
}

function newOverrideRefusal(environment: string): string {
  return (
    `the agent of this node chooses its environment, so it would stay in ${environment} after the override; ` +
    `choose on the host with: puppet agent -t --environment ${environment}, ` +
    'or first declare an environment other than testing for the node'
  );
}

function runningOverrideRefusal(certname: string, environment: string): string {
  return (
    `this lets the agent choose its environment after an override, so it would stay in ${environment}; ` +
    `first end the override (encapi node restore-env ${certname}) and let the agent run once`
  );
}

/** Why a change of a node would strand its agent, with the remedy. An override that already does may stay or end. */
export function strandingRefusal(before: Node, after: Node): string | undefined {
  const stranded = strandedIn(after);
  if (stranded && !keepsOverride(before, after)) return newOverrideRefusal(stranded);
  const running = overridingEnvironment(before);
  if (!running || strandedIn(before)) return undefined;
  const choosesNow = !imposedEnvironment(after.placement, after.verbatim);
  return stranded || choosesNow ? runningOverrideRefusal(after.certname, running) : undefined;
}

/** What to do about a stored override that strands the agent. */
export function storedStrandingProblem(node: Node): string | undefined {
  const environment = strandedIn(node);
  return (
    environment &&
    `the agent chooses its environment, so it will stay in ${environment} when the override ends; after the end, ` +
      'run this once on the host, with the environment that it should use: puppet agent -t --environment NAME'
  );
}
